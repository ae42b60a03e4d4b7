"""The `edgedet` command. It loads only the command that is run, and that imports the library only when it runs."""

import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from edgedet import __version__
from edgedet.cli.console import MessageHandler, print_error
from edgedet.cli.help import PlainCommand
from edgedet.errors import EdgedetError

COMMANDS = {
    "demo": "demo",
    "fit": "fit",
    "models": "models",
    "info": "info",
    "data": "data",
    "train": "train",
    "export": "export",
    "import": "import_model",
    "build-engine": "build_engine",
    "bundle": "bundle",
    "bench": "bench",
    "eval": "evaluate",
    "predict": "predict",
    "report": "report",
    "doctor": "doctor",
}
"""Each command's module, which holds a function of the same name."""


def make_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Take a small object detector from labelled images to a checked, measured engine.",
        epilog="New here? Try `edgedet demo`, and then `edgedet fit --help`.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in commands:
        app.command(name, cls=PlainCommand)(getattr(import_module(f"edgedet.cli.{COMMANDS[name]}"), COMMANDS[name]))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgedet {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("edgedet")
    logger.handlers, logger.propagate = [MessageHandler()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)  # torchrun starts several
    named = [name for name in (sys.argv[1:] if arguments is None else arguments)[:1] if name in COMMANDS]
    try:
        make_app(named or COMMANDS)(arguments, prog_name="edgedet")
    except (EdgedetError, OSError) as error:
        print_error(error)
        sys.exit(1)
