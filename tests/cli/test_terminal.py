"""Help and tables are readable in a terminal of 80 columns."""

import re

import pytest
from rich.console import Console

from edgedet import catalog
from edgedet.bench.measure import benchmark
from edgedet.bench.table import render
from edgedet.cli.app import COMMANDS
from edgedet.units import count


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def widest(text):
    return max(map(len, text.splitlines()))


def test_every_summary_is_whole(cli):
    listed = cli("--help").out
    assert widest(listed) <= 80 and not re.search(r"\w\.\.\.$", listed, re.MULTILINE)
    assert all(re.search(rf"^  {name} +\w.*\.$", listed, re.MULTILINE) for name in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_is_plain_and_has_an_example(cli, command):
    shown = cli(command, "--help").out
    assert widest(shown) <= 80 and not re.search(r"<\w.*>|[{}]", shown)
    assert shown.partition("Examples:\n")[2].startswith(f"  edgedet {command}")


def test_tables_fit_and_keep_names_whole(cli, squares):
    shown = cli("models").out
    assert widest(shown) <= 80 and all(name in shown for name in (*catalog.architectures(), *catalog.shipped_weights()))
    for command in (["info", "edgedet-n-voc", "--layers", "--device", "nano"], ["data", squares]):
        assert widest(cli(*command).out.replace(str(squares), "PATH")) <= 80


def test_info_leads_with_its_summary(cli):
    assert cli("info", "dualnet-300-voc").out.splitlines()[-1] == "7.39 M parameters, 1.28 G Multiply-Adds per image"


def test_a_benchmark_of_many_models_keeps_their_names_whole():
    report = benchmark("edgedet-n-voc", runs=1)
    names = ["edgedet-n-voc", "mobilenetv2-ssd-512", "runs/helmets/best.int8.onnx", "fire-frd:bypass=off,size=300x300"]
    console = Console(width=80, record=True)
    console.print(render(report.replace(results=[report.results[0].replace(model=name) for name in names])))
    shown = console.export_text()
    assert all(name in shown for name in (*names, "{}x{}".format(*report.results[0].input_wh))) and "…" not in shown


@pytest.mark.parametrize(
    ("number", "text"), [(999, "999"), (999_600, "1 M"), (636_000_000, "636 M"), (2_250_240_000, "2.25 G")]
)
def test_large_numbers_are_short(number, text):
    assert count(number) == text
