"""The `edgedet` command. Each command imports the library when it runs, so that --help is quick."""

import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from edgedet import __version__
from edgedet.cli import (
    bench,
    build_engine,
    bundle,
    data,
    demo,
    doctor,
    evaluate,
    export,
    import_model,
    info,
    models,
    predict,
    report,
    train,
)
from edgedet.cli.console import MessageHandler, print_error
from edgedet.errors import EdgedetError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "models": models.models,
    "info": info.info,
    "data": data.data,
    "train": train.train,
    "export": export.export,
    "import": import_model.import_model,
    "build-engine": build_engine.build_engine,
    "bundle": bundle.bundle,
    "bench": bench.bench,
    "eval": evaluate.evaluate,
    "predict": predict.predict,
    "report": report.report,
    "doctor": doctor.doctor,
}

app = typer.Typer(
    help="Take a small object detector from labelled images to a checked, measured engine.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgedet {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("edgedet")
    logger.handlers, logger.propagate = [MessageHandler()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)  # torchrun starts several
    try:
        app(arguments, prog_name="edgedet")
    except (EdgedetError, OSError) as error:
        print_error(error)
        sys.exit(1)
