from pathlib import Path
from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say, show


def demo(
    folder: Annotated[Path, Option("--out", help="Where the demo's models and pictures go.")] = Path("edgedet-demo"),
    as_json: options.Json = False,
) -> None:
    """Find objects in sample photos, and time the models.

    edgedet demo
    """
    from edgedet.bench.table import render
    from edgedet.cli.predict_report import summary
    from edgedet.demo import run_demo

    with progress_bar("Building") as on_progress:
        result = run_demo(folder, on_progress=on_progress)
    if as_json:
        pictures = [{"source": path, **found.to_dict()} for path, found in result.pictures.items()]
        print_json({"pictures": pictures, **result.report.model_dump()})
        return
    for path, found in result.pictures.items():
        say(f"{path}: {summary(found)}")
    show(render(result.report, brief=True))
    say("Next, on your own labels: edgedet fit --help")
