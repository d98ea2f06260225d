"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable


class StereolineError(ValueError):
    """Bad input. The message is one line, and names the cause and the remedy."""


def unknown(kind: str, name: object, known: Iterable[str]) -> StereolineError:
    choices = list(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    guess = f"did you mean {close[0]!r}? " if close else ""
    return StereolineError(f"unknown {kind} {name!r}: {guess}Choose from {', '.join(choices)}")


def cache_too_small(size: float, limit: float) -> StereolineError:
    return StereolineError(
        f"these stages need about {size / 1e6:,.1f} MB of cache, and its limit is {limit / 1e6:,.1f} MB; "
        "raise the cache limit, or name fewer stages"
    )
