"""The hierarchical minorant of one chain, written once for any kind of vector: a CPU's register, or a card's warp.

A *slot* is a function of the label: whole vectors of values, a vector of `FAR`, and a vector of its least value.
Messages lose their least value, so that floats keep their digits on long chains; the bound gets it back in float64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.rules import product, rule
from stereoline.kernels.types import Pointer

FAR = np.float32(2.0**100)  # the cost of a label that only fills a vector; finite, since slots get subtracted
BARRED = np.float32(2.0**60)  # bars such a label too, but vanishes beside `FAR`
DEEPEST = 32  # halvings of a chain

_ONE = np.float32(1)


class Chain(NamedTuple):
    nodes: int
    weights: Pointer  # of the edge after each node, `step` apart
    step: int
    p1: np.float32
    p2: np.float32
    end: int  # of a slot's values
    size: int  # of a slot
    unaries: Pointer  # a slot for each node
    barred: Pointer  # a slot: 0 at true labels, else `BARRED`
    stacks: Pointer  # `stack_slots` slots
    pending: Pointer  # `DEEPEST` integers


@rule
def bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@rule
def stack_slots(nodes: int) -> int:
    return (bit_length(nodes) + 3) * (bit_length(nodes) + 3)


def minorant_for(vectors: Any, inline: Callable[[Any], Any], finish_node: Any) -> Any:
    """Compile `minorant(chain, context)`, which gives the chain's minimum.

    It calls `finish_node(chain, context, node, slot)` with each node's table, in order, up to a constant.
    """

    @inline
    def close(chain: Chain, slot: Pointer, lowest: Any) -> None:
        vectors.store(slot, chain.end, vectors.splat(FAR, slot))
        vectors.store(slot, chain.end + vectors.lanes(slot), vectors.least_lane(lowest))

    @inline
    def least(chain: Chain, slot: Pointer) -> Any:
        return vectors.load(slot, chain.end + vectors.lanes(slot))

    @inline
    def combine(chain: Chain, first: Pointer, second: Pointer, sign: np.float32, out: Pointer) -> None:
        lowest, signs = vectors.splat(FAR, out), vectors.splat(sign, out)
        for cell in range(0, chain.end, vectors.lanes(out)):
            value = vectors.load(first, cell) + vectors.times(vectors.load(second, cell), signs)
            vectors.store(out, cell, value)
            lowest = vectors.minimum(lowest, value)
        close(chain, out, lowest)

    @inline
    def send(chain: Chain, edge: int, source: Pointer, addend: Pointer, mix: tuple[Any, Any], out: Pointer) -> None:
        """out = mix[0] * message(source) + mix[1] * addend. It may replace either."""
        weight, side, floor = chain.weights[edge * chain.step], vectors.lanes(out), least(chain, source)
        p1, cap = vectors.splat(product(weight, chain.p1), out), floor + vectors.splat(product(weight, chain.p2), out)
        of_message, of_addend = vectors.splat(mix[0], out), vectors.splat(mix[1], out)
        before = lowest = vectors.splat(FAR, out)
        here = vectors.load(source, 0)
        for cell in range(0, chain.end, side):
            after = vectors.load(source, cell + side)
            beside = vectors.minimum(vectors.one_lane_down(before, here), vectors.one_lane_up(here, after))
            message = vectors.minimum(vectors.minimum(here, beside + p1), cap) - floor
            value = vectors.times(message, of_message) + vectors.times(vectors.load(addend, cell), of_addend)
            vectors.store(out, cell, value)
            before, here, lowest = here, after, vectors.minimum(lowest, value)
        close(chain, out, lowest)

    @inline
    def unary(chain: Chain, node: int) -> Pointer:
        return vectors.at(chain.unaries, node * chain.size)

    @inline
    def sweep(chain: Chain, start: int, span: int, is_back: int, top: Pointer) -> tuple[Pointer, float]:
        """From the node whose slot is on top of a stack, to the middle of its segment.

        Only the nodes at which that end will be cut again are pushed: so the stacks stay in the nearest cache.
        Gives the new top, and what the messages have lost.
        """
        done, lost = 0, 0.0
        for halvings in range(bit_length(span) - 1, 0, -1):
            source, stop = top, (span >> halvings) - is_back
            top = vectors.at(top, chain.size if stop else 0)
            while done < stop:
                done += 1
                node = start - done if is_back else start + done
                lost += np.float64(vectors.first_lane(least(chain, source)))
                send(chain, node - 1 + is_back, source, unary(chain, node), (_ONE, _ONE), top)
                source = top
        return top, lost

    @inline
    def minorant(chain: Chain, context: Any) -> float:
        size, first, last, waiting = chain.size, 0, chain.nodes - 1, 0
        spare, left = chain.stacks, vectors.at(chain.stacks, size)
        right = vectors.at(left, (bit_length(chain.nodes) + 1) * size)
        combine(chain, unary(chain, first), chain.barred, _ONE, left)
        combine(chain, unary(chain, last), chain.barred, _ONE, right)
        left, lost_left = sweep(chain, first, last, 0, left)
        right, lost_right = sweep(chain, last, last + 1, 1, right)
        minimum = lost_left + lost_right + np.float64(vectors.first_lane(least(chain, left)))
        if last:
            send(chain, last >> 1, left, right, (_ONE, _ONE), spare)
            minimum += np.float64(vectors.first_lane(least(chain, spare)))
        while True:
            while first < last:
                middle = (first + last) >> 1
                share = np.float32(middle - first + 1) / np.float32(last - first + 1)
                # The handshake. What the left part is given waits on the stack, negated, for the right part's turn.
                given = vectors.at(right, size if middle + 1 == last else 0)
                send(chain, middle, left, right, (share - _ONE, share), given)
                send(chain, middle, given, chain.barred, (-_ONE, _ONE), given)
                left, right = vectors.at(left, -size if middle > first else 0), vectors.at(given, size)
                combine(chain, unary(chain, middle), given, -_ONE, right)
                right, _ = sweep(chain, middle, middle - first + 1, 1, right)
                chain.pending[waiting], waiting, last = last, waiting + 1, middle
            combine(chain, left, right, _ONE, spare)
            combine(chain, spare, unary(chain, first), -_ONE, spare)
            finish_node(chain, context, first, spare)
            if not waiting:
                return float(minimum)
            first, last, waiting = first + 1, chain.pending[waiting - 1], waiting - 1
            send(chain, first - 1, vectors.at(right, -size), unary(chain, first), (_ONE, _ONE), left)
            right = vectors.at(right, -2 * size)
            left, _ = sweep(chain, first, last - first, 0, left)

    return minorant
