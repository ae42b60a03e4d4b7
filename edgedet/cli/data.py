import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say

if TYPE_CHECKING:
    from edgedet.data.summary import Summary

LabelLayout = Annotated[
    str | None,
    Option(
        metavar="WORD",
        help="What a row's numbers mean, where the files do not say: corners, sizes, degrees, radians, polygon or "
        "ignore-extra.",
    ),
]

_WIDTH = 80
_SPLITS_IN_A_TABLE = 4


def data(
    path: Annotated[Path, Argument(metavar="PATH", help="A data set's folder, or its label file.")],
    images: options.ImageFolder = None,
    split: Annotated[str | None, Option(help="Count only these splits, such as train,val.")] = None,
    label_layout: LabelLayout = None,
    as_json: options.Json = False,
) -> None:
    """Count a data set's boxes, and list its problems.

    edgedet data my-labels/
    """
    from edgedet.data.problems import describe, grouped
    from edgedet.data.reader import read_dataset
    from edgedet.data.summary import summarise

    summary = summarise(read_dataset(path, images, layout=label_layout), split)
    if as_json:
        print_json(summary)
        return
    _print_counts(summary)
    for sentence in _sentences(summary):
        _wrapped(sentence)
    say(f"Problems: {len(summary.problems):,}" if summary.problems else "Problems: none")
    for group in grouped(summary.problems):
        heading, *examples = describe(group, path.absolute() if path.is_dir() else path.absolute().parent)
        _wrapped(f"{heading}{'. This stops train and eval.' if group[0].blocks else ''}", "  ")
        for example in examples:
            _wrapped(example, "      ")


def _print_counts(summary: "Summary") -> None:
    columns = [*summary.splits.items(), ("all", summary)]
    sizes = summary.sizes.per_class_wh if summary.sizes else {}
    while columns:
        count = len(columns) if len(columns) <= _SPLITS_IN_A_TABLE + 1 else _SPLITS_IN_A_TABLE
        shown, columns = dict(columns[:count]), columns[count:]
        rows = [[name, *(f"{each.per_class[name]:,}" for each in shown.values())] for name in summary.classes]
        rows.append(["(boxes)", *(f"{each.boxes:,}" for each in shown.values())])
        rows.append(["(images)", *(f"{each.images:,}" for each in shown.values())])
        if summary.sizes and not columns:
            medians = [*map(sizes.get, summary.classes), summary.sizes.box_wh, summary.sizes.image_wh]
            print_table(["Class", *shown, "Size"], [[*row, _size(wh)] for row, wh in zip(rows, medians, strict=True)])
        else:
            print_table(["Class", *shown], rows)


def _sentences(summary: "Summary") -> list[str]:
    from edgedet.data.sizes import VISIBLE_PX

    lines = [f"{summary.format}: {summary.images:,} images, {summary.boxes:,} boxes ({summary.difficult:,} difficult)"]
    if summary.dont_care:
        lines.append(f"{summary.dont_care:,} DontCare regions mark what was left unlabelled. They are not boxes.")
    if not summary.splits_given:
        lines.append("The set names no splits; these were made from each image's name.")
    if sizes := summary.sizes:
        reason = f"At that size, three boxes in four keep at least {VISIBLE_PX} pixels on their shorter side."
        if sizes.needs_full_size:
            reason = f"That is about the images' full size, because many boxes are under {VISIBLE_PX} pixels a side."
        lines.append(f"Size is the median, in pixels. The busiest image has {sizes.most_per_image:,} boxes.")
        lines.append(f"Input size needed: at least {_size(sizes.needed_input_wh)}. {reason}")
    if summary.skipped:
        lines.append(f"Not used: {', '.join(f'{kind} ({count:,})' for kind, count in summary.skipped.items())}.")
    return lines


def _size(size_wh: tuple[int, int] | None) -> str:
    return "{}x{}".format(*size_wh) if size_wh else "-"


def _wrapped(text: str, indent: str = "") -> None:
    """A path is never broken, so that it can be copied."""
    hanging = indent and f"{indent}  "
    say(
        textwrap.fill(
            text,
            _WIDTH,
            initial_indent=indent,
            subsequent_indent=hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
    )
