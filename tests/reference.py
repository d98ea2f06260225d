"""The one plain reference, written from the definitions, that every back end is compared against."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stereoline.kernels.types import (
    DIRECTIONS,
    FILL_REACH,
    REJECTED,
    EdgePenalties,
    PenaltyMaps,
    Status,
    Views,
    Winners,
)


def windows(image, size):
    """H x W x window height x window width, with the border replicated."""
    width, height = size
    return sliding_window_view(np.pad(image, ((height // 2,) * 2, (width // 2,) * 2), "edge"), (height, width))


def holes_filled(image, holes):
    """From the nearest data within 8 rows; ties go to the nearer row, then up, then left."""
    filled, (rows, columns) = np.where(holes, 0, image), np.nonzero(~holes)
    for y, x in zip(*np.nonzero(holes), strict=True):
        near = abs(rows - y) <= 8
        dy, dx = rows[near] - y, columns[near] - x
        for nearest in np.lexsort((dx, dy, abs(dy), abs(dy) + abs(dx)))[:1]:
            filled[y, x] = image[y + dy[nearest], x + dx[nearest]]
    return filled


def volume_of(compare, left, right, views, disparities, neutral):
    height, width = views.left.shape
    volume = np.full((height, width, len(disparities)), float(neutral))
    for label, disparity in enumerate(disparities):
        x = np.arange(max(disparity, 0), min(width + disparity, width))
        has_data = (views.left_void[:, x] == 0) & (views.right_void[:, x - disparity] == 0)
        volume[:, x, label] = np.where(has_data, compare(left[:, x], right[:, x - disparity]), neutral)
    return volume


def census(views, disparities, size, sparse, smooth):
    dy, dx = np.indices(size[::-1]) - np.array(size[::-1])[:, None, None] // 2
    used = ((dy != 0) | (dx != 0)) & ((dy + dx) % 2 == 0 if sparse else True)

    def bits(image):
        image = (windows(image.astype(float), (1, 3))[..., 0] * [1, 2, 1]).sum(axis=2) if smooth else image
        return windows(image, size)[..., used] < image[..., None]

    return volume_of(
        lambda a, b: (a != b).sum(axis=2), bits(views.left), bits(views.right), views, disparities, 3 * used.sum() // 8
    )


def correlation_cost(a, b):
    return (1 - (a * b).sum(axis=2)) / 2


def zncc(views, disparities, size):
    def unit(image):
        patches = windows(image.astype(float), size).reshape(*image.shape, -1)
        patches = patches - patches[..., :1]
        patches = patches - patches.mean(axis=2, keepdims=True)
        norm = np.linalg.norm(patches, axis=2, keepdims=True)
        return patches / np.where(norm > 0, norm, 1)

    return volume_of(correlation_cost, unit(views.left), unit(views.right), views, disparities, 5 / 16)


def edges(image, void, tau):
    deviation = image[void == 0].astype(float).std() if (void == 0).any() else 0
    threshold = np.float32(tau * deviation) if deviation else np.inf
    (height, width), padded = image.shape, np.pad(image.astype(np.float32), 1, constant_values=np.nan)
    flat = [abs(image - padded[1 - dy : 1 - dy + height, 1 - dx : 1 - dx + width]) < threshold for dy, dx in DIRECTIONS]
    return np.packbits(~np.array(flat), axis=0, bitorder="little")[0]


def penalties_of_steps(penalties, direction, shape, disparities):
    """H x W x D x (P1+, P1-, P2+, P2-), for the step that arrives at each pixel and label."""
    height, width, labels = shape
    if isinstance(penalties, PenaltyMaps):
        arriving = np.roll(penalties.maps[direction], DIRECTIONS[direction], axis=(0, 1))
        return np.broadcast_to(arriving[:, :, None], (*shape, 4))
    if isinstance(penalties, EdgePenalties):
        match = np.arange(width)[:, None] - np.array(disparities)
        in_right = np.where(
            (match >= 0) & (match < width), penalties.right[:, match.clip(0, width - 1)] >> direction & 1, 1
        )
        return penalties.table[direction][in_right + (penalties.left[..., None] >> direction & 1)][..., [0, 1, 2, 2]]
    return np.broadcast_to(np.repeat(penalties, 2), (height, width, labels, 4))


def path_costs(costs, prices, direction):
    """L_r, by the O(D^2) minimum over every predecessor label."""
    dy, dx = DIRECTIONS[direction]
    if dy == 0:
        return path_costs(costs.swapaxes(0, 1), prices.swapaxes(0, 1), DIRECTIONS.index((dx, 0))).swapaxes(0, 1)
    height, width, labels = costs.shape
    arriving = np.arange(labels)[:, None]
    delta = arriving - np.arange(labels)
    slot = 2 * (abs(delta) > 1) + (delta < 0)
    path, x = costs.astype(float), np.arange(max(dx, 0), width + min(dx, 0))
    for y in list(range(height))[::dy][1:]:
        before = path[y - dy, x - dx]
        paid = np.where(delta == 0, 0, prices[y, x][:, arriving, slot])
        path[y, x] += (before[:, None, :] + paid).min(axis=2) - before.min(axis=1, keepdims=True)
    return path


def signed_paths(costs, penalties):
    """The first four L_r, for 4 x H x W x 4 penalties."""
    prices = (penalties_of_steps(PenaltyMaps(penalties), r, costs.shape, None) for r in range(4))
    return np.stack([path_costs(costs, paid, r) for r, paid in enumerate(prices)])


def _cross_region(image, y, x, arm, tau):
    def span(line, at):
        ends = [at, at]
        for end, step in enumerate((-1, 1)):
            while 0 <= (q := ends[end] + step) < len(line):
                if abs(q - at) > 1 and not (abs(line[q] - line[at]) < tau and abs(q - at) < arm):
                    break
                ends[end] = q
        return range(ends[0], ends[1] + 1)

    return {(row, column) for row in span(image[:, x], y) for column in span(image[row], x)}


def cross_aggregated(volume, images, disparities, arm, tau):
    left, right = ({at: _cross_region(image, *at, arm, tau) for at in np.ndindex(image.shape)} for image in images)
    means = volume.astype(float)
    for (y, x), region in left.items():
        for label, d in enumerate(disparities):
            if other := right.get((y, x - d)):
                means[y, x, label] = np.mean([volume[v, u, label] for v, u in region if (v, u - d) in other])
    return means


def sgm_totals(costs, penalties, paths, disparities):
    return sum(path_costs(costs, penalties_of_steps(penalties, r, costs.shape, disparities), r) for r in range(paths))


def winners(totals):
    label = totals.argmin(axis=2)
    best, below, above = (
        np.take_along_axis(totals, (label + step).clip(0, totals.shape[2] - 1)[..., None], axis=2)[..., 0]
        for step in (0, -1, 1)
    )
    rival = np.where(abs(np.arange(totals.shape[2]) - label[..., None]) > 1, totals, np.inf).min(axis=2)
    return Winners(
        label.astype(np.uint16), best, below, above, np.where(np.isinf(rival), best, rival).astype(totals.dtype)
    )


def speckles(label, kept, largest, step):
    small, unseen = np.zeros(label.shape, bool), set(zip(*np.nonzero(kept), strict=True))
    while unseen:
        region = [unseen.pop()]
        for y, x in region:
            for other in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if other in unseen and abs(label[other] - label[y, x]) <= step:
                    unseen.remove(other)
                    region.append(other)
        small[tuple(np.transpose(region))] = len(region) <= largest
    return small


def _measured(found, disparities, subpixel):
    label, (best, below, above, rival) = found.label.astype(int), (np.float32(costs) for costs in found[1:])
    at_end = (label == 0) | (label == len(disparities) - 1)
    steepness = below + above - best - best if subpixel == "parabola" else np.maximum(below, above) - best
    with np.errstate(all="ignore"):
        offset = np.where((steepness > 0) & ~at_end & (subpixel != "none"), (below - above) / (2 * steepness), 0)
        return np.float32(label + disparities[0]) + offset, np.where(rival > best, (rival - best) / rival, 0), at_end


def _takers(whole, best, views, stride):
    """For each right pixel that any left one chose, the cheapest of those."""
    takers = {}
    for y, x in sorted(zip(*np.nonzero(views.left_void == 0), strict=True), key=lambda at: (best[at], whole[at])):
        match = x - whole[y, x] // stride
        if 0 <= match < whole.shape[1] and not views.right_void[y, match]:
            takers.setdefault((y, match), (y, x))
    return takers


def _fill_along_rays(disparity, status, fill):
    halves, (height, width) = (-1, -0.5, 0, 0.5, 1), status.shape
    rays = np.array([(a, b) for a in halves for b in halves if max(abs(a), abs(b)) == 1])
    offsets = np.floor(rays[..., None] * np.arange(1, max(height, width)) + 0.5).astype(int)
    usable = status & (Status.MISMATCHED | Status.NO_DATA) == 0
    for y, x in zip(*np.nonzero(status & Status.MISMATCHED), strict=True):
        found = []
        for rows, columns in offsets + np.array([[y], [x]]):
            inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            ray = rows[inside], columns[inside]
            found += list(disparity[ray][usable[ray]][:1])
        if found:
            disparity[y, x], status[y, x] = sorted(found)[len(found) // 2], Status.MISMATCHED | Status.FILLED * fill


def bilateral(disparity, sigma, step):
    reach = int(np.ceil(3 * sigma))
    around = sliding_window_view(np.pad(disparity, reach, constant_values=np.nan), (2 * reach + 1,) * 2)
    squares = ((np.indices(around.shape[2:]) - reach) ** 2).sum(axis=0)
    weights = np.exp(-squares / (2 * sigma**2)) * (abs(around - disparity[..., None, None]) < np.float32(step))
    with np.errstate(invalid="ignore"):
        return (weights * np.nan_to_num(around)).sum(axis=(2, 3)) / weights.sum(axis=(2, 3))


def refine(found, views, disparities, how):
    stride = 1 if found.label.shape == views.left.shape else 2
    maps = _refined(found, Views(*(view[::stride, ::stride] for view in views)), disparities, how, stride)
    if stride == 2:
        widened = _doubled_rows([part.T for part in maps], views.left[::2].T, views.left_void[::2].T)
        maps = _doubled_rows([part.T for part in widened], views.left, views.left_void)
    maps[0][maps[2] & (Status.NO_DATA if how.fill else REJECTED) != 0] = np.nan
    return maps


def _doubled_rows(maps, image, void):
    disparity, confidence, status = (part.repeat(2, 0)[: len(image)] for part in maps)
    for y, x in np.ndindex(image.shape):
        if y % 2:
            ends = [y - 1, y + 1] if y + 1 < len(image) else [y - 1]
            is_smooth = np.ptp(disparity[ends, x]) <= 3
            gaps = abs(np.float32(image[ends, x]) - np.float32(image[y, x]))
            source = ends[np.lexsort([gaps, is_smooth & (status[ends, x] & REJECTED != 0), status[ends, x] == 8])[0]]
            for values in (disparity, confidence):
                values[y, x] = values[ends if is_smooth else source, x].mean()
            confidence[y, x] *= not void[y, x]
            guessed = Status.MISMATCHED | Status.FILLED if status[source, x] == Status.NO_DATA else status[source, x]
            status[y, x] = Status.NO_DATA if void[y, x] else guessed
    return disparity, confidence, status


def _refined(found, views, disparities, how, stride):
    disparity, confidence, at_end = _measured(found, disparities, how.subpixel)
    whole, width = found.label.astype(int) + disparities[0], found.label.shape[1]
    takers, kept = _takers(whole, found.best, views, stride), views.left_void == 0
    for y, x in np.ndindex(kept.shape) if how.check else ():
        taker = takers.get((y, x - whole[y, x] // stride))
        kept[y, x] &= taker is not None and abs(whole[taker] - whole[y, x]) <= how.check_tolerance
    kept &= ~speckles(whole, kept, how.speckle_size, how.speckle_step)

    status, filled = np.where(at_end, Status.RANGE_END, 0), disparity.copy()
    for y, x in zip(*np.nonzero(~kept), strict=True):
        rays = (np.s_[y, x::-1], np.s_[y, x:], np.s_[y::-1, x], np.s_[y:, x])
        reaches = (width, width, FILL_REACH + 1, FILL_REACH + 1)
        nearest = [
            list(disparity[ray][:reach][kept[ray][:reach]][:1]) for ray, reach in zip(rays, reaches, strict=True)
        ]
        in_row, around = sorted(nearest[0] + nearest[1]), sorted(value for ray in nearest for value in ray)
        occluded = False
        if in_row:
            match = int(np.floor(x - np.float64(in_row[0]) / stride + 0.5))
            shown = [takers[y, seen] for seen in (match - 1, match, match + 1) if (y, seen) in takers]
            occluded = not 0 <= match < width or views.right_void[y, match]
            occluded = occluded or any(kept[at] and whole[at] > np.float64(in_row[0]) + stride for at in shown)
        if around:
            filled[y, x] = in_row[0] if occluded else around[(len(around) - 1) // 2]
        status[y, x] = (Status.OCCLUDED if occluded else Status.MISMATCHED) | (
            Status.FILLED if around and how.fill else 0
        )
    status[views.left_void != 0] = Status.NO_DATA
    if how.rays == 16:
        _fill_along_rays(filled, status, how.fill)
    filled = np.median(windows(filled, (how.median, how.median)), axis=(2, 3))
    confidence = _supported(filled, np.where(kept, confidence, 0))
    return filled, confidence, status


def _supported(disparity, leads):
    """The sums are in the kernels' order, so that the result is theirs exactly."""
    near, near_leads = (windows(values, (9, 9))[..., ::4, ::4].astype(np.float32) for values in (disparity, leads))
    bends = abs(near + near[..., ::-1, ::-1] - 2 * near[..., 1:2, 1:2]).reshape(*leads.shape, 9)[..., :4].cumsum(2)
    total = near_leads.cumsum(3)[..., -1].cumsum(2)[..., -1]
    return np.where(leads > 0, total / (4.5 * (2 + bends[..., -1])), 0)


def step_prices(labels, p1, p2):
    steps = abs(np.subtract.outer(np.arange(labels), np.arange(labels)))
    return np.select([steps == 1, steps > 1], [p1, p2], 0.0)


def minorant(unaries, weights, prices):
    """The hierarchical one, by plain recursion and messages in O(D^2). `weights[t]` joins the nodes t and t + 1."""

    def message(values, edge):
        return (values[:, None] + weights[edge] * prices).min(0)

    def split(a, b, from_left, from_right):
        if a == b:
            return [unaries[a] + from_left + from_right]
        i, forward, backward = (a + b) // 2, unaries[a] + from_left, unaries[b] + from_right
        for t in range(a + 1, i + 1):
            forward = unaries[t] + message(forward, t - 1)
        for t in range(b - 1, i, -1):
            backward = unaries[t] + message(backward, t)
        across = message(forward, i)
        to_left = message((i - a + 1) / (b - a + 1) * (across + backward) - across, i)
        return split(a, i, from_left, to_left) + split(i + 1, b, message(-to_left, i), from_right)

    return np.array(split(0, len(unaries) - 1, 0, 0))


def crf_energy(unaries, edges, labels):
    """`labels` may be a stack of labellings."""
    (height, width, count), (right, down) = unaries.shape, edges.weights.astype(float)
    prices = step_prices(count, edges.p1, edges.p2)
    terms = (
        unaries[np.arange(height)[:, None], np.arange(width), labels].astype(float),
        right[:, :-1] * prices[labels[..., :-1], labels[..., 1:]],
        down[:-1] * prices[labels[..., :-1, :], labels[..., 1:, :]],
    )
    return sum(term.sum((-2, -1)) for term in terms)


def dual_mm(unaries, edges, passes):
    """Each pass's minorants, H x W x D."""
    prices, dual, tables = step_prices(unaries.shape[2], edges.p1, edges.p2), np.zeros(unaries.shape), []
    for number in range(passes):
        if number % 2 == 0:
            tables.append(
                np.stack([minorant(*row, prices) for row in zip(unaries + dual, edges.weights[0], strict=True)])
            )
            dual -= tables[-1]
        else:
            columns = zip(-dual.swapaxes(0, 1), edges.weights[1].T, strict=True)
            tables.append(np.stack([minorant(*column, prices) for column in columns], 1))
            dual += tables[-1]
    return tables


def patch_correlations(left, right, y, x):
    """Of the 11 x 11 patch around a left pixel, at each right one; -inf where the patch does not fit."""

    def unit(patches):
        centred = patches - patches.mean((-2, -1), keepdims=True)
        return centred / np.linalg.norm(centred, axis=(-2, -1), keepdims=True)

    scores = unit(sliding_window_view(right.astype(float), (11, 11))) * unit(left[y - 5 : y + 6, x - 5 : x + 6] * 1.0)
    return np.pad(scores.sum((2, 3)), 5, constant_values=-np.inf)


def remap(image, void, xs, ys):
    """By Keys's kernel with a = -1/2."""

    def taps(places, length):
        at = np.floor(places)[..., None] + np.arange(-1, 3)
        t = abs(at - places[..., None])
        weights = np.where(t <= 1, 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2)
        return at.clip(0, length - 1).astype(int), weights

    inside = (xs > -0.5) & (xs < image.shape[1] - 0.5) & (ys > -0.5) & (ys < image.shape[0] - 0.5)
    xs, ys = (np.where(inside, places, 0).astype(float) for places in (xs, ys))
    (columns, across), (rows, down) = taps(xs, image.shape[1]), taps(ys, image.shape[0])
    values = np.einsum("yxij,yxi,yxj->yx", image[rows[..., None], columns[..., None, :]].astype(float), down, across)
    return values, ~inside | (void[(ys + 0.5).astype(int), (xs + 0.5).astype(int)] != 0)


def convolved(image, weights, biases, scale, padding):
    """`weights` are outputs x inputs x rows x columns."""
    step, padded = round(2 / scale), np.pad(image, [(padding, padding)] * 2 + [(0, 0)])
    patches = sliding_window_view(padded, weights.shape[2:], (0, 1))
    sums = np.einsum("yxcij,ocij->yxo", patches.astype(float), weights) + biases
    return sums.repeat(2, 0).repeat(2, 1)[::step, ::step]


def fitted_planes(weights, disparities, links, axes):
    """Every pixel's weight at every other, as a matrix; then least squares, with a ridge of 1 on the slopes."""
    places, reach = np.indices(weights.shape).reshape(2, -1).T, np.diag(weights.ravel().astype(float))
    for axis in axes:
        spread = np.zeros_like(reach)
        for (i, p), (j, q) in itertools.product(enumerate(places), repeat=2):
            if p[1 - axis] == q[1 - axis]:
                line = links[p[0], :, 1] if axis else links[:, p[1], 0]
                spread[i, j] = np.prod(line[min(p[axis], q[axis]) : max(p[axis], q[axis])], dtype=float)
        reach = spread @ reach
    heights = []
    for place, shares in zip(places, reach / reach.sum(1, keepdims=True), strict=True):
        terms = np.column_stack([np.ones(len(places)), places - place])
        heights.append(
            np.linalg.solve(terms.T * shares @ terms + np.diag([0, 1, 1]), terms.T * shares @ disparities.ravel())[0]
        )
    return np.reshape(heights, weights.shape)


def textures(views, scalings):
    nines = [windows(view.astype(float), (5, 5))[..., ::2, ::2] for view in views[:2]]
    centred = [nine - nine.mean((2, 3), keepdims=True) for nine in nines]
    spreads = [
        abs(nine).mean((2, 3)) + 0.02 * deviation for nine, (_, deviation) in zip(centred, scalings, strict=True)
    ]
    levels = [
        (view - np.float64(mean)) / deviation for view, (mean, deviation) in zip(views[:2], scalings, strict=True)
    ]
    return np.array([[nine[..., 1, 1] / spread for nine, spread in zip(centred, spreads, strict=True)], levels])


def _at_full_size(coarse, shape):
    ys, xs = (np.minimum(np.arange(side) // 2, count - 1) for side, count in zip(shape, coarse.shape, strict=True))
    return coarse[np.ix_(ys, xs)]


def offers(opinions, current):
    fine = np.nan_to_num(opinions.fine.disparity, nan=opinions.ends[0])
    coarse, own = (
        np.where(np.isnan(d), fine, d) for d in (2 * _at_full_size(opinions.coarse.disparity, fine.shape), current)
    )
    return fine, coarse, own, np.fmin(np.fmin.reduce(windows(current, (7, 7))[..., ::3, ::3], (2, 3)), own)


def evidence(opinions, current):
    """H x W x channels."""
    fine, coarse, own, behind = offers(opinions, current)
    (texture, _), (level, _) = opinions.textures
    columns = np.arange(own.shape[1])

    def difference(disparity, kind=0):
        left, right = opinions.textures[kind]
        return left - [np.interp(columns - row, columns, values) for row, values in zip(disparity, right, strict=True)]

    def steps(values, origin):
        padded = np.pad(values, (0, 1), "edge")
        return [np.nan_to_num(after - origin) for after in (padded[:-1, 1:], padded[1:, :-1])]

    here, farther, nearer, at_fine, at_coarse, at_behind = (
        abs(difference(disparity)) for disparity in (own, own - 0.7, own + 0.7, fine, coarse, behind)
    )
    raw = np.dstack([
        level / 2, *(10 * step for step in steps(level, level)), *steps(current, own), fine - own, coarse - own,
        6 * opinions.fine.confidence - 1, 6 * _at_full_size(opinions.coarse.confidence, own.shape) - 1,
        (opinions.fine.status & Status.OCCLUDED) + 2 * ((columns < own) | (columns - own > columns[-1])),
        3 * here - 1.5, 2 * (farther - nearer), 2 * (farther + nearer - 2 * here), 3 * (at_fine - here),
        3 * (at_coarse - here), texture, (behind - own) / 2, 3 * (at_behind - here), 10 * difference(own, 1),
        10 * (abs(difference(behind, 1)) - abs(difference(own, 1))),
    ])  # fmt: skip
    return 2 * raw / (abs(raw) + 1.5)
