"""Published numbers, and those of the benchmarks' own evaluators, through the command line."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support import voc_xml, write

HUNDREDTH_OF_A_POINT = 1e-4


def near(expected):
    return pytest.approx(expected, abs=HUNDREDTH_OF_A_POINT)


@pytest.fixture
def scored(cli, real_data):
    def run(case, predictions, *flags, layout=None):
        folder = real_data / "oracles" / case
        if layout:
            folder = Path(shutil.copytree(folder, case, copy_function=shutil.copyfile))
            folder.chmod(0o755)
            write(folder / "label-layout.txt", layout)
        return cli("eval", "--predictions", folder / predictions, "--data", folder, *flags, "--json").json

    return run


@pytest.mark.parametrize(("metric", "place"), [("voc07", 0), ("voc", 1)])
def test_voc(scored, real_data, metric, place):
    cases = json.loads((real_data / "oracles/voc/expected.json").read_text())
    expected = [case for case in cases.values() if isinstance(case, dict) and "mAP" in case][place]
    result = scored("voc", "results", "--metric", metric)
    assert (result["map"], result["per_class"]) == (near(expected["mAP"]), near(expected["AP"]))


@pytest.mark.parametrize(("metric", "expected"), [("voc", 0.2457), ("voc07", 0.2684)])
def test_padilla(scored, metric, expected):
    assert scored("padilla", "detections", "--metric", metric, "--iou", 0.3, layout="sizes")["map"] == near(expected)


def test_cartucho(scored, real_data):
    printed = re.findall(r"([\d.]+)% = (\w+) AP", (real_data / "oracles/cartucho/expected.txt").read_text())
    result = scored("cartucho", "detection-results", layout="corners")
    assert result["map"] == near(0.3105)
    assert result["per_class"] == near({name: float(percent) / 100 for percent, name in printed})


def test_coco(scored, real_data):
    expected = json.loads((real_data / "oracles/coco/expected.json").read_text())
    result = scored("coco", "instances_val2014_fakebbox100_results.json")
    assert (result["metric"], result["map"], result["coco"]) == ("coco", near(expected["AP"]), near(expected))
    assert result["map_by_size"]["small"] == near(expected["APs"])


@pytest.mark.parametrize("results", ["results_frustum", "results_kittibox"])
@pytest.mark.parametrize(("metric", "key"), [("kitti", "ap_r11"), ("kitti-r40", "ap_r40")])
def test_kitti(scored, real_data, results, metric, key):
    expected = json.loads((real_data / "oracles/kitti/expected.json").read_text())[results]
    per_class = scored("kitti", results, "--metric", metric)["per_class"]
    assert per_class == {
        name: near({level: each[key] / 100 for level, each in levels.items()}) for name, levels in expected.items()
    }


def test_crowds_and_mask_areas_are_scored_as_pycocotools_scores_the_files(cli, real_data, tmp_path):
    labels, rng = real_data / "coco-tiny/annotations/instances_val2017.json", np.random.default_rng(0)
    truth = COCO(labels)
    assert any(each["iscrowd"] for each in truth.anns.values())
    results = [
        {
            "image_id": each["image_id"],
            "category_id": each["category_id"],
            "bbox": (each["bbox"] * rng.uniform(0.9, 1.05, 4)).tolist(),
            "score": round(rng.random(), 1),
        }
        for each in list(truth.anns.values()) * 2
    ]
    reference = COCOeval(truth, truth.loadRes(str(write(tmp_path / "r.json", json.dumps(results)))), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    ours = cli("eval", "--predictions", "r.json", "--data", real_data / "coco-tiny", "--json").json
    assert (ours["split"], list(ours["coco"].values())) == ("val", near(list(reference.stats)))


def test_perfect_results_on_a_dense_scene_score_one(cli, real_data):
    folder = real_data / "cases/dense"
    assert cli("eval", "--predictions", folder / "perfect.json", "--data", folder / "set", "--json").json[
        "map"
    ] == near(1)


def test_voc_rules_on_a_case_small_enough_to_follow(cli, tmp_path):
    write(tmp_path / "labels/a.xml", voc_xml([("cat", 1, 1, 10, 10), ("cat", 21, 21, 30, 30, True)]))
    write(tmp_path / "labels/b.xml", voc_xml([("Cat", 1, 1, 10, 10), ("dog", 1, 1, 10, 10)]))
    # A difficult box (ignored); a tie in which the file's order puts the hit first; a duplicate.
    write(
        tmp_path / "results/comp4_det_test_cat.txt",
        "a .9 21 21 30 30\nb .8 1 1 10 10\na .8 50 50 60 60\nb .7 1 1 10 10\na .6 1 1 10 10\n",
    )
    result = cli("eval", "--predictions", "results", "--data", "labels", "--metric", "voc", "--json").json
    assert result["per_class"] == near({"Cat": 0.5 * 1 + 0.5 * 2 / 4, "dog": 0})
    assert result["recall_top64"] == near(2 / 3)


@pytest.mark.parametrize("flags", [["--fp32"], ["--tile"], ["--size", "64"], ["--device", "cpu"]])
def test_a_flag_for_a_model_is_refused_with_a_result_file(cli, squares, flags):
    assert cli("eval", "--predictions", "r.json", "--data", squares, *flags).refused(flags[0], "goes with MODEL")
