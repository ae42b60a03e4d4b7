"""The picture of a run's losses and validation scores."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure


def draw_curves(log: Sequence[Mapping[str, float]]) -> bytes:
    """Draw the losses and the scores against the epochs, as a PNG."""
    figure = Figure(figsize=(9, 3.5))
    figure.subplots_adjust(0.07, 0.14, 0.98, 0.91)  # an automatic layout would draw it all twice
    panels = {
        "Training loss": [name for name in log[-1] if name.endswith("_loss")],
        "Validation AP": [name for name in log[-1] if name.startswith("map")],
    }
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name in names:
            axes.plot([row["epoch"] for row in log], [row[name] for row in log], marker="o", label=name)
        axes.set(title=title, xlabel="epoch", ylim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend()
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()
