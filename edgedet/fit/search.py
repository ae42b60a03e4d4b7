"""Finds the most promising candidate within a time budget, by timing only a few."""

import math
from collections.abc import Callable, Sequence

from edgedet.errors import EdgedetError
from edgedet.fit.candidates import Candidate

MOST_TIMED = 5
_HEADROOM = 0.85  # a machine's speed varies, and a trained model finds boxes that NMS must sort
_TIME_PER_MACS_POWER = 0.85  # part of a frame's time does not grow with its size
_INT8_SPEEDUP = 1.3


def search(
    ranked: Sequence[Candidate], max_ms: float, measure: Callable[[Candidate], Candidate]
) -> tuple[Candidate, list[Candidate]]:
    """Give the chosen candidate and all that were timed. Raises EdgedetError if none is within `max_ms`.

    `ranked` has the most promising first. `measure` gives a candidate back with its times.
    """
    aim, waiting = max_ms * _HEADROOM, list(ranked)
    timed = [measure(waiting.pop(0))]
    while waiting and len(timed) < MOST_TIMED:
        to_beat = max((each.promise for each in _within(aim, timed)), default=0)
        hopeful = [each for each in waiting if each.promise > to_beat and _estimate(each, timed) <= aim]
        if to_beat and not hopeful:
            break
        fastest = min(waiting, key=lambda each: _estimate(each, timed))
        is_last_chance = not to_beat and (not hopeful or len(timed) == MOST_TIMED - 1)
        waiting.remove(tried := fastest if is_last_chance else hopeful[0])
        timed.append(measure(tried))
        if is_last_chance and _p90(timed[-1]) > aim:
            break
    fastest = min(timed, key=_p90)
    if _p90(fastest) > max_ms:
        raise EdgedetError(
            f"Nothing runs within {max_ms:g} ms on this device. The fastest candidate, {fastest.model} at "
            f"{fastest.size_wh[0]}x{fastest.size_wh[1]} in {fastest.precision.upper()}, takes "
            f"{_p90(fastest):.2f} ms at p90. Raise --max-ms, or use a faster device."
        )
    return max(_within(aim, timed), key=lambda each: each.promise, default=fastest), timed


def _p90(candidate: Candidate) -> float:
    return math.inf if candidate.p90_ms is None else candidate.p90_ms


def _within(ms: float, timed: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in timed if _p90(each) <= ms]


def _estimate(candidate: Candidate, timed: Sequence[Candidate]) -> float:
    """Its p90, scaled from the most similar candidate that was timed."""
    nearest = min(
        timed,
        key=lambda each: (
            (each.precision != candidate.precision) + (each.model != candidate.model) / 2,
            abs(math.log(each.macs / candidate.macs)),
        ),
    )
    gain = _INT8_SPEEDUP ** ((candidate.precision == "int8") - (nearest.precision == "int8"))
    return _p90(nearest) * (candidate.macs / nearest.macs) ** _TIME_PER_MACS_POWER / gain
