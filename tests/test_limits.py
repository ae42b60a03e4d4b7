"""Hostile sizes are refused under a memory cap, and a failed write loses nothing."""

import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.support import PHOTOS, blank, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's resource limits")

CAPPED = """
import resource, sys
from pathlib import Path
from edgedet import EdgedetError
from edgedet.data.images import read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.graph.onnx_file import read_proto
from edgedet.reports.runs import read_report
from edgedet.train.recipe import read_recipe
from edgedet.data.results import read_results
from edgedet.metrics.scoring import score
def print_map(path):
    results = read_results(path, read_usable_dataset("set"))
    print(round(score(results.samples, results.found).map, 6))
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
for reader, path in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        globals()[reader](Path(path))
    except EdgedetError as error:
        print(" ".join(str(error).split()))
"""


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)) + chunk(b"IDAT", b"")
    )


def sparse(path, start):
    with write(path, start).open("ab") as file:
        file.truncate(3 * 2**30)
    return path


def test_files_past_the_limits_are_refused_in_little_memory():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    for folder in ("big", "deep", "entities", "aliases"):
        write(Path(folder, "a.jpg"), blank())
    write(Path("aliases/a.txt"), "0 0.5 0.5 0.2 0.2")
    cases = [
        ("read_image", write(Path("wide.png"), png_header(12_000, 11_000)), "120,000,000 pixels"),
        ("read_image", write(Path("vast.png"), png_header(60_000, 60_000)), "120,000,000 pixels"),
        ("read_usable_dataset", sparse(Path("big/l.json"), '{"images": [], "annotations": ['), "1024 MB"),
        ("read_usable_dataset", write(Path("deep/l.json"), '{"images": [], "annotations": ' + "[" * 10**6), "nested"),
        (
            "read_usable_dataset",
            write(Path("entities/a.xml"), f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotation>&e10;</annotation>'),
            "XML",
        ),
        ("read_usable_dataset", write(Path("aliases/data.yaml"), f"{aliases}names: *a12"), "names"),
        ("read_proto", sparse(Path("big.onnx"), "\x08"), "2,000 MB"),
        ("read_report", sparse(Path("big.json"), "{"), "1024 MB"),
        ("read_report", write(Path("deep.json"), '{"results": ' + "[" * 10**6), "nested"),
        ("read_recipe", write(Path("deep.yaml"), "[" * 10**5), "YAML"),
    ]
    arguments = [str(each) for reader, path, _ in cases for each in (reader, path)]
    done = subprocess.run([sys.executable, "-c", CAPPED, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    for (_, path, cause), message in zip(cases, done.stdout.splitlines(), strict=True):
        assert path.name in message and cause in message


def test_a_large_result_file_is_scored_in_a_few_times_its_size():
    """40 MB of results, under a cap of 200 MB."""
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(4000)]
    boxes = [{"image_id": each["id"], "category_id": 1, "bbox": [10.25, 20.25, 30.25, 40.25]} for each in images]
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}
    write(Path("set/labels.json"), json.dumps(labels))
    rows = (
        json.dumps([each | {"score": 0.875}] + [each | {"bbox": [200.125] * 4, "score": 0.125}] * 104) for each in boxes
    )
    assert write(Path("r.json"), f"[{','.join(row[1:-1] for row in rows)}]").stat().st_size > 38e6
    done = subprocess.run([sys.executable, "-c", CAPPED, "print_map", "r.json"], capture_output=True, text=True)
    assert done.stdout == "1.0\n", done.stderr


@pytest.mark.parametrize("how", ["full", "killed"])
def test_a_full_disk_or_a_kill_leaves_the_earlier_file(quick_onnx, how):
    """Past the limit on a file's size, a write fails as on a full disk, or the kernel kills the writer."""
    script = f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.{"SIG_IGN" if how == "full" else "SIG_DFL"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
from edgedet.cli.app import main
main()"""
    earlier = write(Path("out/engine.onnx"), "earlier")
    commands = [
        ["build-engine", quick_onnx, "--device", "cpu", "-o", earlier],
        ["predict", quick_onnx, PHOTOS["cat"], "--save", "out"],
    ]
    for command in commands:
        done = subprocess.run([sys.executable, "-B", "-c", script, *command], capture_output=True, text=True)
        assert (
            done.returncode
            and "Traceback" not in done.stderr
            and (how == "killed" or "Cannot write out/" in done.stderr)
        )
    assert list(Path("out").glob("*" if how == "full" else "[!.]*")) == [earlier] and earlier.read_text() == "earlier"
