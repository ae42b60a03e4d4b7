"""The papers' published figures."""

from functools import cache
from typing import Any

import yaml

from edgedet.catalog import MODELS_DIR
from edgedet.spec import ModelSpec, Record


class PaperFigure(Record):
    name: str
    citation: str
    table: int
    dataset: str
    hardware: str
    note: str
    ms: float
    fps: float


@cache
def published() -> dict[str, Any]:
    return yaml.safe_load((MODELS_DIR / "papers.yaml").read_bytes())


def paper_figure(spec: ModelSpec) -> PaperFigure | None:
    """The speed that the architecture's paper gives. It prints either ms or FPS; the other is derived."""
    row = dict(published()["speed"].get(spec.architecture, {}))
    if not row:
        return None
    derived = {"fps": round(1000 / row["ms"], 1)} if "ms" in row else {"ms": round(1000 / row["fps"], 1)}
    return PaperFigure(**published()["papers"][row.pop("paper")], **row, **derived)
