import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say


def bundle(
    engine: Annotated[Path, Argument(metavar="FILE.engine", help="An engine built for the board.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: named after the engine.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a folder that runs an engine on a board that cannot install edgedet."""
    from edgedet.engines import bundle as library

    folder = library.bundle(engine, output)
    if as_json:
        print_json({"path": folder})
    else:
        say(
            f"Wrote {folder}. Copy it to the board, and there run: python3 {shlex.quote(folder.name)}/detector.py IMAGE"
        )
