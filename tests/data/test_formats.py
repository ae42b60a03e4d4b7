import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgedet import EdgedetError
from edgedet.data import roles
from edgedet.data.dataset import class_places
from edgedet.data.reader import read_dataset, read_usable_dataset
from tests.support import blank, voc_xml, write

WIDTH, HEIGHT = 200, 100


def label_files(label_format, xyxy, image="a.png"):
    """One 'traffic light' in each format."""
    left, top, right, bottom = xyxy
    width, height, name = right - left, bottom - top, "traffic light"
    percent = {"x": left / 2, "y": top, "width": width / 2, "height": height, "rectanglelabels": [name]}
    coco = {
        "images": [{"id": 0, "file_name": f"C:\\photos\\{image}"}],
        "categories": [{"id": 0, "name": "parent"}, {"id": 44, "name": name, "supercategory": "parent"}],
        "annotations": [{"image_id": "0", "category_id": 44, "bbox": [left, top, width, height]}],
    }
    yolo = f"1 {(left + right) / 2 / WIDTH} {(top + bottom) / 2 / HEIGHT} {width / WIDTH} {height / HEIGHT}\n"
    box = f'<box label="{name}" xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"/>'
    polygon = " ".join(
        f"{x / WIDTH} {y / HEIGHT}" for x, y in ((left, top), (right, top), (right, bottom), (left, bottom))
    )
    return {
        "voc": {"a.xml": voc_xml([(name, left + 1, top + 1, right, bottom)])},
        "coco": {"labels.json": json.dumps(coco)},
        "kitti": {"label_2/a.txt": f"{name} 0 0 0 {left} {top} {right} {bottom} 0 0 0 0 0 0 0\n"},
        "yolo": {"a.txt": yolo, "classes.txt": f"no\n{name}\n"},
        "yolo polygon": {"labels/a.txt": f"1 {polygon}\n", "data.yaml": f"names: [no, {name}]\n"},
        "cvat": {"annotations.xml": f'<annotations><image name="{image}">{box}</image></annotations>'},
        "label studio": {
            "tasks.json": json.dumps(
                [
                    {
                        "annotations": [{"result": [{"value": percent}]}],
                        "data": {"image": f"/data/upload/1/0a1b2c3d-{image}"},
                    }
                ]
            )
        },
        "label studio min": {
            "tasks.json": json.dumps([{"image": f"/data/local-files/?d=set%2F{image}", "label": [percent]}])
        },
    }[label_format]


FORMATS = ["voc", "coco", "kitti", "yolo", "yolo polygon", "cvat", "label studio", "label studio min"]
corners = st.tuples(st.integers(0, 90), st.integers(0, 40), st.integers(100, WIDTH), st.integers(50, HEIGHT))


@given(st.sampled_from(FORMATS), corners, st.booleans())
def test_every_format_gives_the_box_that_was_written(label_format, xyxy, from_windows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "a.png", blank(WIDTH, HEIGHT))
        for file, content in label_files(label_format, xyxy).items():
            write(folder / file, "\ufeff" + content.replace("\n", " \r\n\r\n") if from_windows else content)
        dataset = read_dataset(folder)
    (sample,) = dataset.samples
    assert (sample.labels, dataset.problems, sample.image.name) == (("traffic light",), [], "a.png")
    assert "parent" not in dataset.classes
    np.testing.assert_allclose(sample.xyxy, [xyxy], atol=1e-6)


@pytest.mark.parametrize("label_format", FORMATS)
def test_boxes_belong_to_the_upright_picture(tmp_path, label_format):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(tmp_path / "a.jpg", exif=exif)
    for file, content in label_files(label_format, (150, 10, 190, 60), "a.jpg").items():
        write(tmp_path / file, content)
    (sample,) = read_dataset(tmp_path).samples
    assert sample.size_wh == (WIDTH, HEIGHT)
    np.testing.assert_allclose(sample.xyxy, [[150, 10, 190, 60]], atol=1e-6)


@pytest.mark.parametrize("label_format", FORMATS)
def test_a_cut_off_file_is_named(tmp_path, label_format):
    write(tmp_path / "a.png", blank(WIDTH, HEIGHT))
    (file, content), *others = label_files(label_format, (10, 10, 150, 60)).items()
    for each in [(file, content[: len(content) // 3]), *others]:
        write(tmp_path / each[0], each[1])
    with pytest.raises(EdgedetError, match=Path(file).name):
        read_usable_dataset(tmp_path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("2 .5 .5 .1 .1", "no class 2"), ("0 50 50 10 10", "look like pixels"), ("0 0,5 0,5 0,1 0,1", "'0,5'")],
)
def test_a_yolo_row_that_cannot_be_meant_is_refused(tmp_path, row, cause):
    write(tmp_path / "a.png", blank())
    write(tmp_path / "a.txt", f"0 .5 .5 .1 .1\n{row}")
    write(tmp_path / "classes.txt", "cat\ndog")
    with pytest.raises(EdgedetError, match=rf"a\.txt: line 2: .*{cause}"):
        read_usable_dataset(tmp_path)


@pytest.mark.parametrize("given_path", [".", "data.yaml"])
def test_roboflows_yolo_layout_with_one_name_in_every_split(tmp_path, given_path):
    write(
        tmp_path / "data.yaml",
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['a', 'b', 'c']",
    )
    write(tmp_path / "README.roboflow.txt", "Exported on some day")
    for place, split in enumerate(["train", "valid", "test"]):
        write(tmp_path / split / "images/1.rf.x.jpg", blank(100 + place))
        write(tmp_path / split / "labels/1.rf.x.txt", f"{place} .5 .5 .2 .2")
    dataset = read_dataset(tmp_path / given_path)
    found = {name: [(each.labels, each.size_wh[0]) for each in samples] for name, samples in dataset.splits.items()}
    assert found == {"train": [(("a",), 100)], "val": [(("b",), 101)], "test": [(("c",), 102)]}
    assert dataset.problems == []


def test_a_turned_box_becomes_the_upright_one_around_it(tmp_path):
    box = '<box label="x" xtl="40" ytl="45" xbr="60" ybr="55" rotation="90"/>'
    write(tmp_path / "a.xml", f'<annotations><image name="a.png">{box}</image></annotations>')
    np.testing.assert_allclose(read_dataset(tmp_path).samples[0].xyxy, [[45, 40, 55, 60]])


def test_two_formats_in_one_folder_are_not_guessed_between(tmp_path):
    for file, content in (label_files("voc", (1, 1, 9, 9)) | label_files("coco", (1, 1, 9, 9))).items():
        write(tmp_path / file, content)
    with pytest.raises(EdgedetError, match=r"several formats.*a\.xml.*labels\.json"):
        read_dataset(tmp_path)


def test_data_lists_each_problem_by_file_and_a_leak_is_not_trained_on(cli, squares, tmp_path):
    root = shutil.copytree(squares, tmp_path / "set")
    shutil.copy(root / "JPEGImages/test-0-0.jpg", root / "JPEGImages/train-0-0.jpg")
    (root / "JPEGImages/train-0-1.jpg").unlink()
    write(root / "Annotations/train-0-2.xml", voc_xml([("red", 9, 9, 9, 30), ("red", 9, 9, 500, 30)]))
    write(root / "JPEGImages/stray.jpg", blank())
    summary = cli("data", root, "--json").json
    causes = [(Path(each["file"]).name, each["cause"]) for each in summary["problems"]]
    expected = [
        ("train-0-1.xml", "missing"),
        ("train-0-2.xml", "empty"),
        ("train-0-2.xml", "outside"),
        ("stray.jpg", "no labels"),
        ("train-0-0.jpg", "both train and test"),
    ]
    assert len(causes) == len(expected)
    assert all(any(file == name and word in cause for file, cause in causes) for name, word in expected)
    assert (summary["images"], summary["splits"]["val"]["per_class"]) == (12, {"green": 3, "red": 3})
    for path in (root, root / "Annotations"):
        training, _ = roles.training_and_validation([read_dataset(path)])
        assert [sample.name for sample in training] == [f"train-0-{index}" for index in range(2, 8)]


@pytest.mark.parametrize("folder", ["cvat_voc_xml", "cvat_coco", "cvat_xml", "cvat_yolo", "converted_coco"])
def test_real_exports_of_one_set_agree_to_a_pixel(real_data, folder):
    def boxes_by_image(name):
        samples = read_usable_dataset(real_data / "tool-exports/voc2012-multiformat" / name).samples
        return {each.image.name: sorted(zip(each.labels, each.xyxy.round(2).tolist(), strict=True)) for each in samples}

    expected, actual = boxes_by_image("voc_xml"), boxes_by_image(folder)
    assert len(actual) == 24
    for image, objects in expected.items():
        assert [label for label, _ in actual[image]] == [label for label, _ in objects]
        np.testing.assert_allclose([box for _, box in actual[image]], [box for _, box in objects], atol=1.0001)


@pytest.mark.parametrize(
    ("folder", "images", "boxes"),
    [
        ("chess", 246, 2432),
        ("coco-tiny", 84, 678),
        ("coco128-yolo", 224, 1628),
        ("kitti", 64, 279),
        ("tool-exports/edited-size", 2, 2),
        ("tool-exports/labelimg-cards", 6, 12),
        ("tool-exports/labelstudio-json", 2, 4),
        ("tool-exports/labelstudio-yolo", 8, 5),
        ("tool-exports/raccoon-greyscale", 2, 2),
        ("tool-exports/roboflow-voc-renamed", 6, 11),
    ],
)
def test_real_counts(cli, real_data, folder, images, boxes):
    summary = cli("data", real_data / folder, "--json").json
    assert (summary["images"], summary["boxes"]) == (images, boxes)


def test_an_accent_matches_however_it_is_stored():
    assert class_places(["Cafe\u0301\u00a0cup"], ["dog", "caf\u00e9 cup"]).tolist() == [1]


@pytest.mark.parametrize("name", [None, " "])
def test_a_class_with_no_name_is_refused(cli, tmp_path, name):
    write(tmp_path / "a.jpg", blank())
    annotations = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]}]
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": annotations,
        "categories": [{"id": 1, "name": name}],
    }
    write(tmp_path / "labels.json", json.dumps(content))
    assert cli("eval", "dualnet-300-voc", "--data", tmp_path).refused("labels.json", "a class is named")
