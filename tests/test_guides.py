"""Runs each page's commands in order, on tiny data and with stand-ins for a board or a GPU, and then its Python."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from edgedet import catalog
from edgedet.cli.app import COMMANDS
from edgedet.errors import has_extra
from tests.importing.graphs import Yolov8, write_graph
from tests.streams.test_streams import write_video
from tests.support import PHOTOS, skip_outside_ci, voc_xml, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALLER = {
    "--minutes 8": "--epochs 1 --size 96",
    "--recipe fire-frd-kitti --data KITTI": "--recipe fire-frd-kitti --data {data}/kitti --epochs 1 --size 96",
    "VOC2007 VOC2012 --split trainval": "my-labels --epochs 1 --size 64",
    "edgedet bench ": "edgedet bench --runs 2 ",
    "--max-slowdown 25": "--max-slowdown 1e9",
    r"--max-ms \d+": "--max-ms 9999",
    "me@board": "board",
}
TESTED_ELSEWHERE = ("--device jetson", "doctor --test", "edgedet demo", "fit --out run --resume")


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.fixture
def run_commands(cli, board, with_gpu, quick_onnx, real_data, quick_fit, monkeypatch):
    """Lays out the files that the examples name, and gives a function that runs each command of a text."""
    if not (has_extra("rtx") and shutil.which("gst-launch-1.0")):
        skip_outside_ci("TensorRT-RTX or GStreamer is not installed")
    monkeypatch.setattr("edgedet.fit.run.LEAST_USEFUL_AP50", 0)  # these labels are made up, so nothing is learnt
    quick_fit.write_text("{steps: 2, batch_size: 2}")
    shutil.copytree(PHOTOS["cat"].parent, "photos")
    for split, name in (("train", "cat"), ("train", "astronaut"), ("val", "cameraman"), ("test", "coffee")):
        write(Path("my-labels", split, f"{name}.jpg"), PHOTOS[name].read_bytes())
        write(
            Path("my-labels", split, f"{name}.xml"), voc_xml([("cat" if name == "cat" else "person", 20, 20, 250, 290)])
        )
    shutil.copy(PHOTOS["cat"], "street.jpg")
    shutil.copy(quick_onnx, "model.onnx")
    write_video(Path("clip.mp4"), 3)
    write_graph(Yolov8, "yolo.onnx")
    board.become("xavier-nx")

    def run(text):
        for line in re.findall(r"^ *(edgedet [^#&\n]*)", text, re.MULTILINE):
            for written, smaller in SMALLER.items():
                line = re.sub(written, smaller.format(data=real_data), line)
            if "1080ti" in line:
                with_gpu("8.6", "NVIDIA GeForce GTX 1080 Ti", "6.1")
            if not any(words in line for words in TESTED_ELSEWHERE):
                outcome = cli(*shlex.split(line)[1:])
                assert outcome.status == 0, f"{line}\n{outcome.err}"

    return run


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "edgedet " in blocks(page, "sh") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run(page, run_commands):
    run_commands(blocks(page, "sh"))
    exec(blocks(page, "python").replace("minutes=8", "epochs=1, size=96"), {})


def test_the_examples_in_the_help_run(cli, run_commands):
    on_pages = "\n".join(blocks(page, "sh") for page in PAGES)
    for command in COMMANDS:
        if command == "report":
            shutil.copy("laptop.json", "board.json")
        examples = cli(command, "--help").out.partition("Examples:\n")[2].splitlines()
        # Those that train are slow, and the pages have them too.
        run_commands("\n".join(each for each in examples if "--out run" not in each or each.strip() not in on_pages))


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("models/*/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "listing", [each for each in catalog.list_models() if each.trained], ids=lambda each: each.name
)
def test_the_listing_and_the_pages_give_the_same_figures(listing):
    def row(page):
        return next(line for line in (ROOT / page).read_text().splitlines() if line.startswith(f"| [`{listing.name}`]"))

    time, score = f" {listing.frame_ms} ms ", f"{listing.score:.3f}"
    assert time in row("docs/benchmarking.md") and time in row("README.md") and score in row("README.md")
    assert f"**{score}**" in (ROOT / "models" / "weights" / f"{listing.name}.md").read_text()
