"""Whatever a reader finds, it uses or reports."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset
from tests.data import writers
from tests.data.writers import HEIGHT, KINDS, LABELS, WIDTH, WITHOUT_BOX, Shape
from tests.support import blank, write

each_format = pytest.mark.parametrize("writer", KINDS, ids=lambda writer: writer.__name__)
BOX = Shape("box", "cat", (40, 20, 120, 80))
corners = st.tuples(st.integers(0, 90), st.integers(0, 40), st.integers(100, WIDTH), st.integers(50, HEIGHT))


def write_set(folder, writer, images, change=lambda text: text):
    for name in images:
        picture = write(folder / f"{name}.png", blank(WIDTH, HEIGHT))
        write(picture, picture.read_bytes() + bytes(picture))  # so that no two are copies
    return [write(folder / file, change(content)) for file, content in writer(images).items()]


def boxes_of(dataset):
    return {s.name: list(zip(s.labels, s.xyxy.round(3).tolist(), strict=True)) for s in dataset.samples if s.image}


def expected(shapes):
    return [(s.label, list(s.xyxy)) for s in shapes if s.kind not in WITHOUT_BOX]


@each_format
@settings(max_examples=15)
@given(st.data())
def test_each_shape_is_its_box_or_a_problem(writer, data):
    shape = st.builds(Shape, st.sampled_from(KINDS[writer].split()), st.sampled_from(LABELS), corners)
    images = {"a": [BOX], "b": data.draw(st.lists(shape, max_size=5)), "c": [BOX]}
    with tempfile.TemporaryDirectory() as folder:
        write_set(Path(folder), writer, images)
        try:
            dataset = read_dataset(folder)
            stops = any(problem.blocks for problem in dataset.problems)
        except EdgedetError as error:
            stops = "boxes." in str(error)
    lost = [shape for shape in images["b"] if shape.kind in WITHOUT_BOX]
    if stops:
        assert any(shape.kind == "unknown" for shape in lost)
    else:
        assert boxes_of(dataset) == {name: expected(shapes) for name, shapes in images.items()}
        assert sum(problem.cause.endswith("left out") for problem in dataset.problems) == len(lost)


@each_format
def test_every_kind_of_shape_gives_its_box(writer):
    shapes = [BOX._replace(kind=kind) for kind in KINDS[writer].split() if kind not in WITHOUT_BOX]
    write_set(Path("set"), writer, {"a": shapes, "empty": []})
    assert boxes_of(read_dataset("set")) == {"a": expected(shapes), "empty": []}


STRAYS = ["x.png", "sub/y.png", "masks/a.png", "notes.doc", "sub/z.json", "sub/z.xml", "sub/z.txt", "z.csv", ".hidden"]


@each_format
@settings(max_examples=8)
@given(st.sets(st.sampled_from(STRAYS)), st.booleans())
def test_each_file_is_used_or_reported(writer, strays, broken_link):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_set(folder, writer, {"a": [BOX], "b": [BOX]})
        before = sum(read_dataset(folder).skipped.values())
        added = {write(folder / stray, blank() if stray.endswith(".png") else "stray") for stray in strays}
        if broken_link:
            added.add(folder / "gone")
            (folder / "gone").symlink_to("nowhere")
        dataset = read_dataset(folder)
    reported = added & {problem.file for problem in dataset.problems}
    assert len(reported) + sum(dataset.skipped.values()) - before == len(added)
    assert [boxes_of(dataset)[name] for name in "ab"] == [expected([BOX])] * 2


@each_format
@pytest.mark.parametrize("damage", ["empty", "cut", "first line", "utf-16"])
def test_a_damaged_split_never_vanishes(writer, damage):
    write_set(Path("set/train"), writer, {"a": [BOX], "b": [BOX]})
    file = write_set(Path("set/val"), writer, {"c": [BOX]})[0]
    text = file.read_text()
    write(
        file,
        {"empty": "", "cut": text[:-9], "first line": text.partition("\n")[0], "utf-16": text.encode("utf-16")}[damage],
    )
    dataset = read_dataset("set", layout="corners")
    assert boxes_of(dataset).get("c") == expected([BOX]) or file.absolute() in [each.file for each in dataset.problems]


def upper_names(text):
    """Keys, tags and column names, and the suffixes of images."""
    header, _, rest = text.partition("\n")
    text = f"{header.upper()}\n{rest}" if "xmin," in header.lower() else text
    return re.sub(r'"\w+":|</?\w+>|\.png', lambda found: found[0].upper(), text)


SAVED_AGAIN = {
    "crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "upper case": upper_names,
}
SAVED_AS_TABLE = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "title": lambda text: f"Boxes, exported today\n\n{text},,,,,\n",
    "joined": lambda text: text + text.partition("\n")[0],
}


@pytest.mark.parametrize(
    ("writer", "change"),
    [
        *((writer, change) for writer in (writers.voc, writers.labelme, writers.createml) for change in SAVED_AGAIN),
        *(
            (w, change)
            for w in (writers.tensorflow_csv, writers.open_images)
            for change in SAVED_AGAIN | SAVED_AS_TABLE
        ),
    ],
)
def test_a_file_saved_another_way_reads_the_same(writer, change):
    images = {"a": [BOX, BOX._replace(label="traffic light")], "b": []}
    write_set(Path("set"), writer, images, (SAVED_AGAIN | SAVED_AS_TABLE)[change])
    dataset = read_dataset("set")
    assert (boxes_of(dataset), dataset.problems) == ({name: expected(each) for name, each in images.items()}, [])


@each_format
def test_labels_never_land_on_another_folders_image(writer):
    other = BOX._replace(label="café")
    for name, shape in (("c1", BOX), ("c2", other)):
        write_set(Path("set", name), writer, {"000": [shape]})
    Path("set/c1/000.png").unlink()
    dataset = read_dataset("set", layout="corners")
    (sample,) = [each for each in dataset.samples if each.image]
    assert sample.labels == ("café",) and any("missing" in problem.cause for problem in dataset.problems)
    np.testing.assert_allclose(sample.xyxy, [other.xyxy])


@each_format
def test_labels_never_land_on_an_unlabelled_namesake(writer):
    write_set(Path("set/c1"), writer, {"000": [BOX], "001": [BOX]})
    Path("set/c2").mkdir()
    Path("set/c1/000.png").rename("set/c2/000.png")
    assert list(boxes_of(read_dataset("set", layout="corners"))) == ["001"]
