"""Sets as people really lay them out, and numbers that can mean several things."""

import json
import shutil
from pathlib import Path

import pytest

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset, read_usable_dataset
from edgedet.data.sizes import box_sizes
from tests.data import writers
from tests.data.test_accounting import BOX, boxes_of, expected, write_set
from tests.support import blank, voc_xml, write

SET = Path("set")


def split_names(dataset):
    return {name: sorted(sample.name for sample in samples) for name, samples in dataset.splits.items()}


@pytest.mark.parametrize(
    ("case", "count", "label"),
    [
        *((case, 3, "tag") for case in ("labelme", "createml", "tensorflow-csv", "open-images")),
        *((case, 4, "tag") for case in ("cvat-shapes", "label-studio-shapes")),
        ("voc-swapped-corners", 6, "tag"),
        ("label-studio-class-order", 2, "helmet"),
    ],
)
def test_cases_from_other_tools(real_data, case, count, label):
    found = boxes_of(read_usable_dataset(real_data / "cases/labels" / case))
    assert list(found.values()) == [[(label, list(BOX.xyxy))]] * count


def yolo_set(*rows):
    write(SET / "a.png", blank(200, 100))
    write(SET / "a.txt", "\n".join(rows))
    write(SET / "classes.txt", "cat")
    return SET


@pytest.mark.parametrize(
    ("row", "layout", "words"),
    [
        ("0 .4 .5 .3 .8 90", "degrees", "sixth column"),
        ("0 .4 .5 .3 .8 1.5707963", "radians", "sixth column"),
        ("0 .4 .5 .4 .6 7", "ignore-extra", "sixth column"),
        ("0 .4 .5 .4 .6 .91 7", "ignore-extra", "track id"),
        ("0 .4 .5 .4 .6 .3 .3 .5 .7 .4 .5", "ignore-extra", "keypoints"),
    ],
)
def test_further_yolo_columns_are_asked_about(row, layout, words):
    with pytest.raises(EdgedetError, match=rf"a\.txt: .*{words}.*--label-layout"):
        read_usable_dataset(yolo_set(row))
    assert boxes_of(read_usable_dataset(SET, layout=layout)) == {"a": expected([BOX])}


@pytest.mark.parametrize(
    "row",
    [
        "0 .4 .5 .4 .6 .3 .3 2 0 0 0",
        "0 .2 .2 .6 .2 .6 .8 .2 .8",
        "0,.4,.5,.4,.6",
        "0; .4; .5; .4; .6",
        "0\t.4\t.5\t.4\t.6",
    ],
)
def test_yolo_rows_with_one_meaning_are_read(row):
    assert boxes_of(read_usable_dataset(yolo_set(row))) == {"a": expected([BOX])}


def test_plain_texts_layout_is_asked_for(cli):
    write(SET / "a.txt", "cat 41 21 79 59")
    with pytest.raises(EdgedetError, match=r"corners.*sizes"):
        read_usable_dataset(SET)
    assert read_usable_dataset(SET, layout="sizes").samples[0].xyxy.tolist() == [[40, 20, 120, 80]]
    assert cli("data", SET, "--label-layout", "size").refused("corners, sizes")


def edit_coco(change):
    (file,) = write_set(SET, writers.coco, {"a": [BOX]})
    content = json.loads(file.read_text())
    change(content)
    write(file, json.dumps(content))


def test_coco_boxes_under_a_misspelt_key_are_read_and_reported():
    edit_coco(lambda content: content.update(annotation=content.pop("annotations")))
    dataset = read_dataset(SET)
    assert boxes_of(dataset) == {"a": expected([BOX])} and "'annotation'" in str(dataset.problems[0])


def test_a_fifth_number_in_a_coco_box():
    edit_coco(lambda content: content["annotations"][0].update(bbox=[80, 50, 60, 80, 90]))
    dataset = read_usable_dataset(SET)
    assert boxes_of(dataset) == {"a": expected([BOX])} and "degrees" in dataset.problems[0].cause
    edit_coco(lambda content: content["annotations"][0]["bbox"].append(0.9))
    with pytest.raises(EdgedetError, match="fifth number"):
        read_usable_dataset(SET)
    assert boxes_of(read_usable_dataset(SET, layout="ignore-extra")) == {"a": expected([BOX])}


@pytest.mark.parametrize("writer", [writers.coco, writers.labelme, writers.tensorflow_csv, writers.cvat])
def test_fractions_in_place_of_pixels_are_refused(writer, monkeypatch):
    monkeypatch.setattr(writers.Shape, "mask", BOX.mask)
    write_set(SET, writer, {"a": [BOX._replace(xyxy=(0.2, 0.2, 0.6, 0.8))]})
    with pytest.raises(EdgedetError, match="fractions"):
        read_usable_dataset(SET)


def test_a_set_with_no_boxes_is_a_problem():
    write_set(SET, writers.voc, {"a": []})
    assert "no boxes" in read_dataset(SET).problems[0].cause


def test_dont_care_is_a_region_in_any_format(cli):
    write_set(SET, writers.voc, {"a": [BOX, BOX._replace(label="DontCare")]})
    summary = cli("data", SET, "--json").json
    assert [summary[key] for key in ("boxes", "difficult", "dont_care", "classes")] == [1, 0, 1, ["cat"]]


def test_labelme_circles_and_pieces_of_one_object():
    shapes = [
        {"label": "a", "shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"label": "b", "group_id": 1, "points": [[1, 1], [9, 1], [9, 9]]},
        {"label": "b", "group_id": 1, "points": [[21, 1], [29, 1], [29, 9]]},
    ]
    (sample,) = read_dataset(write(SET / "a.json", json.dumps({"shapes": shapes}))).samples
    assert sample.xyxy.tolist() == [[45, 45, 55, 55], [1, 1, 29, 9]]


def test_open_images_names_and_groups():
    write(SET / "data/a.jpg", blank(200, 100))
    write(SET / "class-descriptions-boxable.csv", "/m/01,Cat\n")
    write(SET / "validation-bbox.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,/m/01,.2,.6,.2,.8,1\n")
    dataset = read_dataset(SET)
    assert (dataset.classes, dataset.problems, split_names(dataset)) == (("Cat",), [], {"val": ["a"]})
    assert dataset.samples[0].facts["crowd"].tolist() == [True]


def test_a_csv_converted_from_voc_files_does_not_displace_them():
    for writer in (writers.voc, writers.tensorflow_csv):
        write_set(SET, writer, {"a": [BOX]})
    dataset = read_dataset(SET)
    assert (dataset.format, [each.file.name for each in dataset.problems]) == ("Pascal VOC", ["boxes.csv"])


def test_a_split_that_data_yaml_names_must_exist():
    for folder, name in (("train", "a"), ("holdout", "b")):
        write_set(SET / folder, writers.yolo, {name: [BOX]})
    write(SET / "data.yaml", "train: train\nval: hold-out\nnames: [cat]")
    assert [str(problem).rpartition("/")[2] for problem in read_dataset(SET).problems] == [
        "data.yaml: a split's path does not exist in the set, or holds no labelled images (val: hold-out)",
        "b.txt: the image is in no split, so only --split all uses it (b)",
    ]


def test_one_file_named_after_its_split_hides_no_other_split():
    for folder, name in (("train", "a"), ("valid", "b"), ("testing", "c")):
        (file,) = write_set(SET / folder, writers.coco, {name: [BOX]})
        if folder == "train":
            file.rename(file.with_name("train.json"))
    assert split_names(read_dataset(SET)) == {"train": ["a"], "val": ["b"], "test": ["c"]}


@pytest.mark.parametrize("content", ["", b"\xff\xfe\x00"])
def test_an_unreadable_val_file_stops_training(content):
    write_set(SET, writers.coco, {"a": [BOX]})[0].rename(SET / "train.json")
    write(SET / "val.json", content)
    with pytest.raises(EdgedetError, match=r"val\.json"):
        read_usable_dataset(SET)


def test_a_folder_named_masks_may_hold_photos_or_masks():
    write_set(SET / "masks", writers.voc, {"a": [BOX]})
    write_set(SET / "bare", writers.voc, {"b": [BOX]})
    assert set(boxes_of(read_dataset(SET))) == {"a", "b"}
    for file in ("photos/a.png", "masks/a.png"):
        write(Path("other", file), blank())
    write(Path("other/boxes/a.xml"), voc_xml([("cat", 1, 1, 9, 9)]))
    dataset = read_dataset("other")
    assert (dataset.samples[0].image.parent.name, dataset.skipped) == ("photos", {"masks and second views": 1})


def test_linked_folders_are_followed_but_not_in_circles():
    write_set(Path("elsewhere"), writers.voc, {"a": [BOX]})
    SET.mkdir()
    (SET / "linked").symlink_to("../elsewhere")
    (SET / "linked/back").symlink_to(SET.absolute())
    dataset = read_dataset(SET)
    assert (list(boxes_of(dataset)), dataset.skipped) == (["a"], {"links back to a parent folder": 1})


def test_lists_tell_frames_that_are_named_alike_apart():
    for camera in ("c1", "c2", "c3"):
        write_set(SET / camera, writers.voc, {"000": [BOX], f"only-{camera}": [BOX]})
    write(SET / "train.txt", "/home/me/set/c1/000.png\nC2\\000.PNG\nc1/only-c3.png")
    write(SET / "val.txt", "./c3/000.png")
    dataset = read_dataset(SET)
    cameras = {name: [each.image.parent.name for each in samples] for name, samples in dataset.splits.items()}
    assert cameras == {"train": ["c1", "c2"], "val": ["c3"]}
    write(SET / "val.txt", "000")
    with pytest.raises(EdgedetError, match="several folders"):
        read_usable_dataset(SET)


def test_data_groups_problems_and_fits_80_columns(cli, squares):
    shutil.copytree(squares, SET)
    for number in range(200):
        write(SET / f"Annotations/lost-{number}.xml", voc_xml([("a class with a rather long name", 1, 1, 9, 9)]))
    lines = cli("data", SET).out.splitlines()
    assert "  200 x the image is missing, so its labels are left out" in lines
    assert len(lines) < 25 and max(map(len, lines)) <= 80


@pytest.mark.parametrize(("side", "needed"), [(8, (640, 512)), (32, (320, 256)), (400, (64, 64))])
def test_the_input_size_that_boxes_need(side, needed):
    write(SET / "a.png", blank(640, 512))
    write(SET / "a.xml", voc_xml([("cat", 1, 1, side, side + 4), ("dog", 700, 1, 900, 9)]))
    sizes = box_sizes(read_dataset(SET).samples)
    assert (sizes.needed_input_wh, sizes.per_class_wh) == (needed, {"cat": (side, side + 4)})
    assert sizes.image_wh == (640, 512)
