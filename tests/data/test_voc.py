import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset, read_usable_dataset
from tests.support import blank, voc_xml, write

CAT = ("cat", 11, 21, 50, 60)


@pytest.mark.parametrize(
    "size", ["", "<size><width>0</width><height>0</height></size>", "<size><width>9</width><height>9</height></size>"]
)
def test_size_comes_from_the_image(tmp_path, size):
    write(tmp_path / "a.JPG", blank(100, 80))
    write(tmp_path / "a.XML", voc_xml([CAT], size + "<filename>renamed.jpg</filename>"))
    (sample,) = read_dataset(tmp_path).samples
    assert (sample.size_wh, sample.image.name, sample.xyxy.tolist()) == ((100, 80), "a.JPG", [[10, 20, 50, 60]])


names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
coordinates = st.floats(0, 5000).map(lambda value: round(value, 2))


@given(st.lists(st.tuples(names, *[coordinates] * 4, st.booleans()), max_size=4))
def test_what_is_written_is_read(objects):
    with tempfile.TemporaryDirectory() as folder:
        (sample,) = read_dataset(write(Path(folder) / "a.xml", voc_xml(objects))).samples
    assert sample.labels == tuple(each[0] for each in objects)
    assert sample.xyxy.tolist() == [
        [min(x1, x2) - 1, min(y1, y2) - 1, max(x1, x2), max(y1, y2)] for _, x1, y1, x2, y2, _ in objects
    ]
    assert sample.difficult.tolist() == [each[5] for each in objects]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid XML"),
        (voc_xml([CAT])[:-20], "not valid XML"),
        (voc_xml([("cat", "1,5", 2, 30, 40)]), "object 1: <xmin> is '1,5'"),
        (voc_xml([CAT, ("cat", 1, "nan", 30, 40)]), "object 2: <ymin> is 'nan'"),
        (voc_xml([("", 1, 2, 30, 40)]), "no <name>"),
    ],
)
def test_a_broken_file_is_listed_and_stops_training(tmp_path, content, cause):
    write(tmp_path / "a.xml", voc_xml([CAT]))
    write(tmp_path / "b.xml", content)
    assert [problem.file.name for problem in read_dataset(tmp_path).problems if problem.blocks] == ["b.xml"]
    with pytest.raises(EdgedetError, match=rf"b\.xml: .*{cause}"):
        read_usable_dataset(tmp_path)


@pytest.mark.parametrize(
    ("folder", "images", "boxes"),
    [("bccd", 309, 4169), ("voc2007-320", 2450, 7668), ("tool-exports/voc-parts", 1, 1)],
)
def test_real_counts(real_data, folder, images, boxes):
    samples = read_dataset(real_data / folder).samples
    assert (sum(bool(each.image) for each in samples), sum(len(each.labels) for each in samples)) == (images, boxes)
