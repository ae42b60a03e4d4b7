"""Where a frame's time goes, layer by layer."""

import re
from collections.abc import Sequence

from edgedet.backends.base import LayerTime
from edgedet.graph.cost import Cost
from edgedet.spec import Record


class LayerProfile(Record):
    name: str
    precision: str
    ms: float
    share: float
    macs: int
    macs_per_s: float | None


def profile_layers(times: Sequence[LayerTime], cost: Cost, batch: int) -> tuple[LayerProfile, ...]:
    """Slowest first. A fused layer is credited with the convolutions that it names, and each is credited once."""
    unclaimed, total = {layer.name: layer.macs * batch for layer in cost.layers}, sum(each.ms for each in times) or 1
    rows = []
    for each in sorted(times, key=lambda each: -each.ms):
        names = [word for word in re.findall(r"[\w.]+", each.made_of) if word in unclaimed]
        macs = sum(unclaimed.pop(name, 0) for name in names)
        rate = macs / (each.ms / 1000) if macs and each.ms else None
        name = " + ".join(dict.fromkeys(names)) or each.name
        rows.append(
            LayerProfile(
                name=name,
                precision=each.precision,
                ms=round(each.ms, 4),
                share=round(each.ms / total, 4),
                macs=macs,
                macs_per_s=rate,
            )
        )
    return tuple(rows)
