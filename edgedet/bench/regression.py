"""Holds a benchmark to an earlier one."""

from edgedet.bench.report import Report, Result
from edgedet.errors import EdgedetError

_MOST_MAP_LOST = 0.005


def regressions(report: Report, baseline: Report, slower: float, source: object) -> list[str]:
    """`slower` is the percentage by which the median may grow."""
    found = []
    for new in report.results:
        old = _counterpart(new, baseline, source)
        before, after = old.latency_ms.p50, new.latency_ms.p50
        if after > before * (1 + slower / 100):
            found.append(f"{new.model} takes {after:.2f} ms, and took {before:.2f}: over {slower:g}% longer.")
        if old.accuracy and (not new.accuracy or new.accuracy.basis != old.accuracy.basis):
            raise EdgedetError(f"{source} was scored by {old.accuracy.basis}. Give the same --data to compare with it.")
        if old.accuracy and new.accuracy and old.accuracy.map - new.accuracy.map > _MOST_MAP_LOST:
            found.append(f"{new.model} scores {new.accuracy.map:.4f} mAP, and scored {old.accuracy.map:.4f}.")
    return found


def _counterpart(new: Result, baseline: Report, source: object) -> Result:
    """The same model on the same hardware; failing that, the only one of its architecture."""
    setting = (new.hardware, new.precision, new.batch, new.scope, new.dla_core)
    alike = [r for r in baseline.results if (r.hardware, r.precision, r.batch, r.scope, r.dla_core) == setting]
    named = [r for r in alike if r.model == new.model]
    related = [r for r in alike if r.architecture == new.architecture]
    if not named and len(related) != 1:
        held = "; ".join(f"{r.model} in {r.precision.upper()} on {r.hardware}" for r in baseline.results)
        raise EdgedetError(
            f"{source} has no one result to compare with {new.model} in {new.precision.upper()} on {new.hardware}. "
            f"It has: {held}."
        )
    return (named or related)[-1]
