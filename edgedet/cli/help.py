"""Writes each command's --help in plain words, with its examples last."""

import inspect
from pathlib import Path
from typing import Any, get_type_hints

from typer.core import TyperCommand

_EXAMPLE = "edgedet "


class PlainCommand(TyperCommand):
    """In a command's docstring, each line that starts with "edgedet" is an example."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        shown = [each for each in self.get_params(ctx) if not getattr(each, "hidden", False)]
        arguments = [each for each in shown if each.param_type_name == "argument"]
        options = [each for each in shown if each not in arguments]
        usage = [_name(each) if each.required else f"[{_name(each)}]" for each in arguments]
        usage += [f"{each.opts[0]} {self._value(each)}" for each in options if each.required]
        formatter.write_usage(ctx.command_path, " ".join([*usage, "[OPTIONS]"]))
        lines = inspect.cleandoc(self.help or "").splitlines()
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text("\n".join(line for line in lines if not line.startswith(_EXAMPLE)).strip())
        if arguments:
            with formatter.section("Arguments"):
                formatter.write_dl([(_name(each), getattr(each, "help", "") or "") for each in arguments])
        with formatter.section("Options"):
            formatter.write_dl([(self._flag(each), _meaning(each)) for each in options], col_max=22)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in lines if line.startswith(_EXAMPLE)))

    def _flag(self, option: Any) -> str:
        flags = ", ".join(sorted(option.opts, key=len))
        return flags if option.is_flag else f"{flags} {self._value(option)}"

    def _value(self, option: Any) -> str:
        assert self.callback
        hint = str(get_type_hints(inspect.unwrap(self.callback)).get(option.name))
        kinds = {Path.__name__: "PATH", "int": "N", "float": "X"}
        return option.metavar or next((word for kind, word in kinds.items() if kind in hint), "NAME")


def _name(argument: Any) -> str:
    return (argument.metavar or argument.name.upper()).strip("[]")


def _meaning(option: Any) -> str:
    has_default = not option.is_flag and option.default not in (None, "", ()) and "Default" not in (option.help or "")
    return f"{option.help or ''}{f' Default: {option.default}.' if has_default else ''}"
