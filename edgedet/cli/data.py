from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say


def data(
    path: Annotated[Path, Argument(help="A data set's folder, or its label file.")],
    images: options.ImageFolder = None,
    split: Annotated[str | None, Option(help="Count only these splits, such as train,val.")] = None,
    as_json: options.Json = False,
) -> None:
    """Count a data set's images and boxes, and list its problems."""
    from edgedet.data.reader import read_dataset
    from edgedet.data.summary import summarise

    summary = summarise(read_dataset(path, images), split)
    if as_json:
        print_json(summary)
        return
    columns = [*summary.splits.values(), summary]
    rows = [[name, *(f"{counts.per_class[name]:,}" for counts in columns)] for name in summary.classes]
    totals = [["(boxes)", *(f"{c.boxes:,}" for c in columns)], ["(images)", *(f"{c.images:,}" for c in columns)]]
    print_table(["Class", *summary.splits, "all"], rows + totals)
    say(f"{summary.format}: {summary.images:,} images, {summary.boxes:,} boxes ({summary.difficult:,} difficult)")
    if not summary.splits_given:
        say("The set names no splits; these were made from each image's name.")
    say(f"Problems: {len(summary.problems) or 'none'}")
    for problem in summary.problems:
        say(f"  {problem}")
