"""Runs each page's commands in order, on tiny data and with stand-ins for a board or a GPU, and then its Python."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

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
    "me@board": "board",
}
ON_THE_BOARD_ITSELF = ("--device jetson", "doctor --test")  # tests/engines and tests/devices run these


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "edgedet " in blocks(page, "sh") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run(page, cli, board, with_gpu, quick_onnx, real_data):
    if not (has_extra("rtx") and shutil.which("gst-launch-1.0")):
        skip_outside_ci("TensorRT-RTX or GStreamer is not installed")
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
    for line in re.findall(r"^edgedet [^#&\n]*", blocks(page, "sh"), re.MULTILINE):
        for written, smaller in SMALLER.items():
            line = line.replace(written, smaller.format(data=real_data))
        if "1080ti" in line:
            with_gpu("8.6", "NVIDIA GeForce GTX 1080 Ti", "6.1")
        if not any(words in line for words in ON_THE_BOARD_ITSELF):
            outcome = cli(*shlex.split(line)[1:])
            assert outcome.status == 0, f"{line}\n{outcome.err}"
    exec(blocks(page, "python").replace("minutes=8", "epochs=1, size=96"), {})


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("models/*/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
