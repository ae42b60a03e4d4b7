import json

import pytest

from edgedet import Detector, catalog
from edgedet.data.reader import read_dataset
from edgedet.metrics.scoring import score
from tests.support import PHOTOS, write


@pytest.mark.parametrize(
    ("folder", "metric", "saved"),
    [("voc2007-fullsize", "voc07", "voc"), ("kitti", "kitti-r40", "kitti"), ("coco-tiny", "coco", "coco.json")],
)
def test_saved_results_score_as_the_model_did(cli, shipped_onnx, real_data, folder, metric, saved):
    flags = ["--data", real_data / folder, "--metric", metric, "--json"]
    direct = cli("eval", shipped_onnx, "--save-results", saved, *flags).json
    again = cli("eval", "--predictions", saved, *flags).json
    assert direct["map"] > 0 and direct["split"] == again["split"]
    for name, ap in direct["per_class"].items():
        assert again["per_class"][name] == pytest.approx(ap, abs=1e-3)
    assert cli("eval", shipped_onnx, "--save-results", saved, *flags).refused("already exists")


def test_classes_are_matched_by_name_and_ids_are_mapped_back(cli, shipped_onnx, tmp_path):
    write(tmp_path / "set/photo.jpg", PHOTOS["cat"].read_bytes())
    labels = {
        "images": [{"id": 2**40, "file_name": "photo.jpg"}],
        "categories": [{"id": 90, "name": "CAT"}, {"id": 7, "name": "yeti"}],
        "annotations": [{"id": 0, "image_id": 2**40, "category_id": key, "bbox": [0, 0, 420, 300]} for key in (90, 7)],
    }
    write(tmp_path / "set/labels.json", json.dumps(labels))
    result = cli("eval", shipped_onnx, "--data", "set", "--save-results", "out.json", "--json").json
    assert (list(result["per_class"]), result["unscored_classes"]) == (["cat"], ["yeti"])
    assert result["coco"]["AP50"] == pytest.approx(1)
    assert {(row["image_id"], row["category_id"]) for row in json.loads((tmp_path / "out.json").read_text())} == {
        (2**40, 90)
    }


def test_a_test_set_without_labels_can_be_written_for_its_server(cli, shipped_onnx, tmp_path):
    result = cli(
        "eval", shipped_onnx, "--data", PHOTOS["cat"].parent, "--metric", "kitti", "--save-results", "out", "--json"
    ).json
    assert result["map"] is None
    assert {path.stem for path in (tmp_path / "out").iterdir()} == set(PHOTOS)
    assert len((tmp_path / "out/cat.txt").read_text().splitlines()[0].split()) == 16


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("r/comp4_det_test_red.txt", "elsewhere 0.5 1 1 9 9", ["elsewhere"]),
        ("r/comp4_det_test_red.txt", "test-0-0 0,5 1 1 9 9", ["line 1", "0,5"]),
        ("r/notes.txt", "test-0-0 0.5 1 1 9 9", ["notes.txt", "neither"]),
        ("r.json", '[{"image_id": "test-0-0", "category_id": 9, "bbox": [1, 1, 9, 9], "score": 1}]', ["category_id 9"]),
        ("r.json", "{}", ["a list"]),
        ("r.json", "[" * 2_000_000, ["nested"]),
    ],
    ids=range(6),
)
def test_results_that_do_not_fit_the_labels_are_refused(cli, squares, tmp_path, name, content, words):
    write(tmp_path / name, content)
    assert cli("eval", "--predictions", name.split("/")[0], "--data", squares).refused(*words)


@pytest.mark.parametrize("name", [name for name in catalog.shipped_weights() if name.endswith("-voc")])
def test_at_the_default_threshold_most_boxes_are_right(real_data, name):
    samples, detect = read_dataset(real_data / "voc2007-320").select(["val"])[:100], Detector(name)
    at_default = score(samples, detect([sample.image for sample in samples]), threshold=detect.score).threshold
    assert at_default.precision > 0.55 and at_default.recall > 0.45
