"""Chooses how to read a graph's outputs: as its file states, or else by a proof on pictures."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edgedet.errors import CheckFailedError, EdgedetError
from edgedet.importing.layouts import LAYOUTS
from edgedet.importing.layouts.layout import Outputs, Reading
from edgedet.importing.proof import Proof, nonsense, prove
from edgedet.importing.statements import Statements
from edgedet.importing.wrapping import select
from edgedet.spec import ModelSpec

_CLEARLY_BETTER_IOU = 0.02


class Choice(NamedTuple):
    layout: str
    reading: Reading
    proof: Proof | None = None
    """None if the file states its layout."""

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        return spec.replace(
            architecture=self.layout, classes=self.reading.classes, nms_iou=LAYOUTS[self.layout].nms_iou
        )


def choices(outputs: Outputs, classes: tuple[str, ...], layouts: Iterable[str] = LAYOUTS) -> Iterator[Choice]:
    """Every reading that suits the outputs' shapes and the number of classes."""
    for name in layouts:
        layout = LAYOUTS[name]
        if layout.fits(outputs) and len(classes) in (layout.class_counts(outputs) or [len(classes)]):
            yield from (Choice(name, reading) for reading in layout.readings(outputs, classes))


def stated_choice(outputs: Outputs, classes: tuple[str, ...], stated: Statements, source: str) -> Choice:
    _require_fit(outputs, classes, stated.layouts, source)
    offered = list(choices(outputs, classes, stated.layouts))
    return next((each for each in offered if each.reading.variant == stated.variant), offered[0])


def proven_choice(
    outputs: Outputs, classes: tuple[str, ...], spec: ModelSpec, layout: str | None, source: str, pictures: str
) -> Choice:
    """The reading whose boxes follow the pictures best. `outputs` are those of each picture's views.

    Raises CheckFailedError if no reading holds, or if `layout` is given and is not the one that does.
    """
    _require_fit(outputs, classes, [layout] if layout else list(LAYOUTS), source)
    tried, findings = [], dict[str, str]()
    for choice in choices(outputs, classes):
        own, candidates = choice.applied_to(spec), select(choice.reading, outputs.values, source)
        if fault := choice.reading.doubt or nonsense(candidates, own):
            findings.setdefault(choice.layout, fault)
        else:
            tried.append(choice._replace(proof=prove(candidates, own)))
    best, own_best = _best(tried), _best([each for each in tried if each.layout == (layout or each.layout)])
    if own_best and own_best.proof and own_best.proof.holds and _best([own_best, *filter(None, [best])]) is own_best:
        return own_best

    name = layout or (own_best.layout if own_best else next(iter(findings), "final"))
    is_other = bool(best and best.proof and best.proof.holds)
    if best and is_other:
        advice = f"Its boxes do follow the pictures with --layout {best.layout}."
    else:
        advice = (
            "Check --classes, --normalise and --colour, and give --images with a few pictures of what it detects. "
            "edgedet does not import pose or segmentation models, nor offsets from anchors that are not in the graph."
        )
    if own_best and own_best.proof and own_best.proof.boxes:
        raise CheckFailedError(f"Read as {name}, {source} gives wrong boxes: {own_best.proof}", advice)
    if not own_best and (name in findings or is_other):
        fault = findings.get(name, "its values do not suit that layout")
        raise CheckFailedError(f"Read as {name}, {source} makes no sense: {fault}", advice)
    raise CheckFailedError(f"Read as {name}, {source} finds nothing in {pictures}, so that cannot be proved", advice)


def _best(tried: Sequence[Choice]) -> Choice | None:
    """The first that no other clearly beats."""
    ranks = [(each.proof.holds + each.proof.mean_iou) if each.proof and each.proof.boxes else -1 for each in tried]
    return next(
        (each for each, rank in zip(tried, ranks, strict=True) if rank > max(ranks) - _CLEARLY_BETTER_IOU), None
    )


def require_shapes(outputs: Outputs, layouts: Sequence[str], source: str) -> list[str]:
    """Those of the layouts that suit the outputs' shapes. Raises EdgedetError if there is none."""
    shapes = " and ".join(map(str, outputs.shapes))
    if any(len(shape) == 4 and min(shape[2:]) > 4 for shape in outputs.shapes[1:]) and len(outputs.shapes[0]) == 3:
        raise EdgedetError(f"{source} is a segmentation model: it gives masks, {shapes}. Import its detection variant.")
    fitting = [name for name in layouts if LAYOUTS[name].fits(outputs)]
    if not fitting:
        known = "; ".join(f"{name} {layout.looks_like}" for name, layout in LAYOUTS.items())
        wanted = " or ".join(layouts) if len(layouts) < len(LAYOUTS) else "a known layout"
        raise EdgedetError(f"{source} gives {shapes}, which is not {wanted}. The layouts: {known}.")
    return fitting


def _require_fit(outputs: Outputs, classes: tuple[str, ...], layouts: Sequence[str], source: str) -> None:
    counts = {name: LAYOUTS[name].class_counts(outputs) for name in require_shapes(outputs, layouts, source)}
    if all(each and len(classes) not in each for each in counts.values()):
        room = ", or ".join(f"{' or '.join(map(str, each or ()))} classes as {name}" for name, each in counts.items())
        raise EdgedetError(
            f"{source} has room for {room}, and {len(classes)} are named. Correct --classes. If the other columns are "
            "keypoints or masks, it is a pose or segmentation model, which edgedet does not import."
        )
