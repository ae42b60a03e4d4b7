"""The papers' published figures."""

from functools import cache
from typing import Any

import yaml

from edgedet.catalog import MODELS_DIR, default_spec
from edgedet.spec import ModelSpec, Record, Spec


class PaperFigure(Record):
    name: str
    citation: str
    where: str
    setting: str
    hardware: str
    note: str
    ms: float
    fps: float


@cache
def published() -> dict[str, Any]:
    return yaml.safe_load((MODELS_DIR / "papers.yaml").read_bytes())


def paper_figure(spec: Spec) -> PaperFigure | None:
    """The speed that the architecture's paper gives. It prints either ms or FPS; the other is derived."""
    rows = [dict(row) for row in published()["speed"] if row["model"].partition(":")[0] == spec.architecture]
    if not rows or not isinstance(spec, ModelSpec):
        return None
    row = next(
        (row for row in rows if default_spec(row["model"]).input_wh == (spec.network_wh or spec.input_wh)), rows[0]
    )
    del row["model"]
    derived = {"fps": round(1000 / row["ms"], 1)} if "ms" in row else {"ms": round(1000 / row["fps"], 1)}
    return PaperFigure(**published()["papers"][row.pop("paper")], **row, **derived)
