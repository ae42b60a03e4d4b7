"""Which layout a graph's outputs have."""

from edgedet.errors import EdgedetError
from edgedet.importing.layouts import LAYOUTS
from edgedet.importing.layouts.layout import Outputs


def recognise(outputs: Outputs, chosen: str | None, source: str) -> str:
    shapes = " and ".join(map(str, outputs.shapes))
    if any(len(shape) == 4 for shape in outputs.shapes[1:]) and len(outputs.shapes[0]) == 3:
        raise EdgedetError(f"{source} is a segmentation model: it gives masks, {shapes}. Import its detection variant.")
    fitting = [name for name, layout in LAYOUTS.items() if layout.fits(outputs)]
    if chosen in fitting:
        return str(chosen)
    sure = [name for name in fitting if LAYOUTS[name].is_sure(outputs)]
    if len(sure) == 1 and not chosen:
        return sure[0]
    known = "; ".join(f"{name} {layout.looks_like}" for name, layout in LAYOUTS.items())
    if fitting and not chosen:
        raise EdgedetError(
            f"{source} gives {shapes}, which does not tell how to read it. If it is one of these, say so with "
            f"--layout: {known}."
        )
    raise EdgedetError(f"{source} gives {shapes}, which is not {chosen or 'a known layout'}. The layouts: {known}.")
