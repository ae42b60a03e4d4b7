"""Problems grouped by cause, so that a thousand of one kind take a few lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgedet.data.dataset import Problem

EXAMPLES = 3

_PARTICULARS = re.compile(r"'[^']*'|\(.*\)|[-\d.]+")


def grouped(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Those that stop training come first, and then the most common."""
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.blocks, _PARTICULARS.sub("", problem.cause)].append(problem)
    return sorted(groups.values(), key=lambda group: (not group[0].blocks, -len(group)))


def describe(group: list[Problem], root: Path) -> Iterator[str]:
    """A heading with the count and the cause, and then one line for each example."""
    cause = group[0].cause
    yield f"{len(group):,} x {cause}"
    for problem in group[:EXAMPLES]:
        name = problem.file.relative_to(root) if root in problem.file.parents else problem.file
        particulars = [part for part in (problem.cause if problem.cause != cause else "", problem.detail) if part]
        yield ": ".join([str(name), *particulars])


def in_brief(problems: Iterable[Problem], most: int = 5) -> str:
    """One line for each cause, for a message."""
    groups = grouped(problems)
    lines = [f"{group[0]}" + (f"; and {len(group) - 1:,} more like it" if group[1:] else "") for group in groups[:most]]
    if groups[most:]:
        lines.append(f"There are {len(groups) - most} more kinds of problem. `edgedet data PATH` lists them.")
    return "\n".join(lines)
