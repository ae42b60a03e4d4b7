"""Files that state nothing: each layout is found out and proved on pictures, and a wrong one is refused."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from edgedet import Detector, EdgedetError
from edgedet.backends.tensorrt.lowering import portability_faults
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.data.reader import read_dataset
from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.onnx_file import OnnxModel
from edgedet.importing.api import import_detector
from edgedet.importing.layouts import LAYOUTS
from tests.importing import finders
from tests.importing.finders import COLOURS, write_finder

FAMILIES = {
    finders.yolox: "yolox",
    finders.yolov5: "yolov5",
    finders.yolov8: "yolov8",
    finders.yolo26: "yolo26",
    finders.rtdetr: "rtdetr",
    finders.nanodet: "gfl",
    finders.nanodet_joined: "gfl",
    finders.nanodet_plus: "gfl",
    finders.ssd: "ssd",
    finders.ssd_y_first: "ssd",
    finders.detr: "detr",
    finders.rf_detr: "detr",
    finders.deim: "final",
}
FLAGS = ["--classes", ",".join(COLOURS), "--resize", "letterbox-corner"]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return finders.write_scenes(tmp_path_factory.mktemp("scenes"))


def imported(scenes, **changes):
    settings = {"classes": list(COLOURS), "resize": "letterbox-corner", "normalise": "unit", "colour": "rgb"}
    unlabelled = Path("pictures")
    if not unlabelled.exists():
        unlabelled.mkdir()
        for picture in scenes.glob("*.png"):
            (unlabelled / picture.name).write_bytes(picture.read_bytes())
    return import_detector("other.onnx", "imported.onnx", **{"images": unlabelled, **settings, **changes})


def assert_finds_the_rectangles(path, scenes):
    sample = read_dataset(scenes).samples[0]
    for backend in (None, "onnxruntime"):
        found = Detector(path, device="cpu", backend=backend)(sample.image)
        assert found.labels == list(COLOURS)
        np.testing.assert_allclose(found.scores, [0.9, 0.85, 0.8], atol=0.002)
        np.testing.assert_allclose(found.xyxy, sample.xyxy[list(map(sample.labels.index, COLOURS))], atol=2.1)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_a_layout_is_found_out_and_no_other_gives_other_boxes(family, scenes):
    write_finder(family)
    result = imported(scenes)
    assert (result.layout, result.proof.boxes, result.proof.followed) == (FAMILIES[family], 9, 9)
    assert_finds_the_rectangles(result.path, scenes)
    result.path.unlink()
    for wrong in LAYOUTS.keys() - {result.layout, "final" if result.layout == "yolo26" else None}:
        with pytest.raises(EdgedetError, match=wrong):
            imported(scenes, layout=wrong)
        assert not result.path.exists()


def test_a_refusal_names_the_layout_that_holds(scenes):
    write_finder(finders.yolox)
    with pytest.raises(CheckFailedError, match=r"Read as yolov5.*wrong boxes.*--layout yolox"):
        imported(scenes, layout="yolov5")


def test_offsets_from_anchors_that_are_not_in_the_graph_are_refused(scenes):
    def undecoded(*found):
        scores, xyxy = finders.ssd(*found)
        return scores, xyxy - (finders.PLACES * finders.STRIDE).repeat(1, 2) / finders.SIZE

    write_finder(undecoded)
    with pytest.raises(CheckFailedError, match="wrong boxes"):
        imported(scenes)


def test_a_box_around_everything_proves_nothing(scenes):
    write_finder(lambda xyxy, scores: finders.yolo26(0 * xyxy + finders.SIZE * torch.tensor([0, 0, 1, 1]), scores))
    with pytest.raises(CheckFailedError, match="0 of 9 boxes"):
        imported(scenes, layout="yolo26")


def test_with_nothing_in_the_sample_photos_it_asks_for_images(cli):
    write_finder(finders.ssd)
    assert cli("import", "other.onnx", *FLAGS, "--normalise", "unit").refused("finds nothing", "--images")


def test_too_few_names_are_refused_though_the_shapes_do_not_tell(scenes):
    write_finder(finders.deim)
    with pytest.raises(CheckFailedError, match="more classes than the 2 named"):
        imported(scenes, classes="green,cyan")


def test_a_name_for_the_background_is_dropped(scenes):
    write_finder(finders.ssd)
    assert imported(scenes, classes=["BACKGROUND", *COLOURS]).classes == tuple(COLOURS)


@pytest.mark.parametrize("family", [finders.yolov7_with_nms, finders.lists_with_nms], ids=["cut", "kept"])
def test_a_graphs_own_nms_is_cut_off_where_it_can_be(family, scenes):
    write_finder(family)
    result, can_be_cut = imported(scenes), family is finders.yolov7_with_nms
    assert (result.layout, result.nms_iou) == (("yolov5", 0.55) if can_be_cut else ("final", 1))
    assert_finds_the_rectangles(result.path, scenes)
    assert bool(portability_faults(OnnxModel.read(result.path), TensorRT.named("8.2.1"))) is not can_be_cut


def test_tensorrts_nms_plugin_is_cut_off(scenes):
    proto = write_finder(finders.in_cells)
    ends = [each.name for each in proto.graph.output]
    proto.graph.node.append(structure.make_node("EfficientNMS_TRT", ends, "found", domain="TRT", iou_threshold=0.65))
    proto.opset_import.append(onnx.helper.make_opsetid("TRT", 1))
    proto.graph.output[0].name = "found"
    onnx.save(proto, "other.onnx")
    result = imported(scenes)
    assert (result.layout, result.nms_iou, result.nms_removed) == ("ssd", 0.65, True)
    assert_finds_the_rectangles(result.path, scenes)


def test_bytes_with_their_channels_last_are_fed_as_such(scenes):
    proto = write_finder(finders.ssd, spread=(1, 1, 1))
    shape = (1, finders.HEIGHT, finders.WIDTH, 3)
    proto.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("bytes", onnx.TensorProto.UINT8, shape))
    proto.graph.node.append(structure.make_node("Cast", ["bytes"], "floats", to=onnx.TensorProto.FLOAT))
    proto.graph.node.append(structure.make_node("Transpose", ["floats"], "images", perm=[0, 3, 1, 2]))
    onnx.save(proto, "other.onnx")
    assert_finds_the_rectangles(imported(scenes, normalise="none").path, scenes)


@pytest.mark.parametrize(("mean", "std"), [("102,51,153", "51,76.5,127.5"), ("0.4,0.2,0.6", "0.2,0.3,0.5")])
def test_colour_order_mean_and_spread_are_applied_by_colour(cli, scenes, mean, std):
    write_finder(finders.nanodet, colour="bgr", mean=(102, 51, 153), spread=(51, 76.5, 127.5))
    command = ("import", "other.onnx", *FLAGS, "--mean", mean, "--std", std, "--images", scenes)
    assert cli(*command).refused("--colour")
    accuracy = cli(*command, "--colour", "bgr", "--json").json["accuracy"]
    assert (accuracy["map"], accuracy["images"], accuracy["better"]) == (1, 3, [])
    assert_finds_the_rectangles("other.edgedet.onnx", scenes)


def test_labels_show_that_the_other_colour_order_is_better(cli, scenes):
    write_finder(finders.ssd, colour="bgr")
    outcome = cli("import", "other.onnx", *FLAGS, "--normalise", "unit", "--images", scenes)
    assert "with --colour bgr: 1.000, clearly better" in outcome.out and "With --colour bgr" in outcome.err
