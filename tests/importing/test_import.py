import json
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from onnx.version_converter import convert_version
from torchvision.ops import batched_nms

from edgedet import Detector, EdgedetError, boxes
from edgedet.backends.base import Candidates
from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.backends.openvino.byte_copies import copy_as_uint8
from edgedet.backends.openvino.runner import OpenVinoRunner
from edgedet.backends.openvino.splits import remove_rejoined_splits
from edgedet.backends.tensorrt.int8 import DIALECT
from edgedet.backends.tensorrt.lowering import portability_faults
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.devices.profiles import profiles
from edgedet.errors import has_extra
from edgedet.graph import fp16, structure
from edgedet.graph.onnx_file import OnnxModel, opset_of
from edgedet.importing.api import import_detector
from edgedet.inference.nms import suppress
from edgedet.inference.resize import resize
from tests.importing import graphs
from tests.importing.graphs import CLASSES, HEIGHT, ULTRALYTICS, WIDTH, write_graph
from tests.quantised import in_int8
from tests.support import PHOTOS, assert_same_boxes, small_spec, write

KINDS = {"yolov5": graphs.Yolov5, "yolov8": graphs.Yolov8, "yolo26": graphs.Yolo26, "detr": graphs.Detr}
SETTLED = ["--classes", ",".join(CLASSES), "--resize", "letterbox", "--normalise", "unit"]
IMPORTED = Path("other.edgedet.onnx")
MEAN, SPREAD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
CPU = cpu_dialect(seven_bits=False)


def write_as_its_tool_does(layout, **settings):
    if layout == "detr":
        write(Path("config.json"), json.dumps({"id2label": dict(enumerate(CLASSES))}))
        write(Path("preprocessor_config.json"), json.dumps({"image_mean": MEAN, "image_std": SPREAD}))
    metadata = {"detr": {}, "yolov5": {key: ULTRALYTICS[key] for key in ("stride", "names")}}.get(layout, ULTRALYTICS)
    return write_graph(KINDS[layout], "other.onnx", metadata, **settings)


@pytest.mark.parametrize("opset", [12, 20])
@pytest.mark.parametrize("layout", KINDS)
def test_it_gives_the_boxes_of_the_networks_own_pipeline(cli, layout, opset):
    network = write_as_its_tool_does(layout, opset=opset)
    result = cli("import", "other.onnx", "--json").json
    assert (result["layout"], tuple(result["classes"]), result["input_wh"]) == (layout, CLASSES, [WIDTH, HEIGHT])

    # YOLO's letterbox gives this photo a border of 16 on either side; DETR's is the size it wants.
    side, border = (WIDTH, 0) if layout == "detr" else (HEIGHT, 16)
    bgr = cv2.resize(cv2.imread(str(PHOTOS["astronaut"])), (side, HEIGHT))
    rgb = np.pad(bgr[..., ::-1], [(0, 0), (border, border), (0, 0)], constant_values=114) / 255
    rgb = (rgb - MEAN) / SPREAD if layout == "detr" else rgb
    xyxy, class_scores = network.candidates(torch.tensor(rgb).float().permute(2, 0, 1)[None])
    scores, class_ids = class_scores.max(1)
    if layout == "yolo26":
        xyxy, scores, class_ids = (
            (each := network(torch.tensor(rgb).float().permute(2, 0, 1)[None])[0])[:, :4],
            *each.T[4:],
        )
    kept = batched_nms(xyxy, scores, class_ids, {"yolov5": 0.45, "yolov8": 0.7}.get(layout, 1))
    xyxy = (xyxy[kept].numpy() - [border, 0] * 2).clip(0, [side, HEIGHT] * 2)
    visible = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)

    found = Detector(IMPORTED, score=0)(bgr)[:8]
    assert found.class_ids.tolist() == class_ids[kept][visible][:8].tolist() and len(found) >= 5
    np.testing.assert_allclose(found.scores, scores[kept][visible][:8], atol=1e-4)
    np.testing.assert_allclose(found.xyxy, xyxy[visible][:8], atol=0.01)
    model = OnnxModel.read(IMPORTED)
    if layout != "detr":
        assert opset_of(model.proto) == 13
        assert not [
            fault for p in profiles().values() for fault in portability_faults(model, TensorRT.named(p.tensorrt))
        ]


@pytest.mark.parametrize("layout", KINDS)
def test_decoding_stays_in_float_though_no_node_has_a_name(cli, layout):
    write_as_its_tool_does(layout)
    proto = onnx.load("other.onnx")
    for node in proto.graph.node:
        node.name = ""
    onnx.save(proto, "other.onnx")
    assert cli("import", "other.onnx").status == 0
    model = OnnxModel.read(IMPORTED)
    for lowered in (fp16.to_fp16(model), *(in_int8(model, each) for each in (CPU, DIALECT))):
        onnx.checker.check_model(lowered.proto, full_check=True)
        graph = lowered.proto.graph
        typed = onnx.shape_inference.infer_shapes(lowered.proto).graph.value_info
        narrow = {t.name for t in typed if t.type.tensor_type.elem_type in (2, 3, 10)}  # uint8, int8 and FP16
        heads = [node.output[0] for node in graph.node if node.op_type in ("Conv", "MatMul")]
        before = {name for node in structure.ancestors(graph, heads) for name in node.output}
        after = [node for node in graph.node if node.output[0] not in before]
        assert narrow and (layout == "detr" or not narrow - before)
        assert not narrow & {name for node in after if node.op_type != "Add" for name in node.output}
        assert ("Softmax" in {node.op_type for node in after}) is (layout != "yolov5")


@pytest.mark.parametrize("layout", KINDS)
def test_it_takes_the_rest_of_the_road(cli, layout, squares):
    write_as_its_tool_does(layout)
    cli("import", "other.onnx", "--classes", "red,green,blue")
    engine = cli("build-engine", IMPORTED, "--int8", "--calib", squares, "--device", "cpu", "--json").json["path"]
    expected, actual = (Detector(each, score=0)(PHOTOS["cat"]) for each in (IMPORTED, engine))
    assert actual.scores[0] == pytest.approx(expected.scores[0], abs=0.02)
    assert boxes.iou(expected.xyxy[:1], actual.xyxy).max() > 0.9
    assert cli("eval", engine, "--data", squares, "--json").json["precision"] == "int8"
    assert cli("info", engine, "--json").json["macs"] == cli("info", IMPORTED, "--json").json["macs"] > 1e5
    batched = cli("build-engine", IMPORTED, "--batch", 2, "--device", "cpu", "--json")
    if layout == "yolo26":  # this one ranks the boxes of all its images together
        assert batched.refused("--batch")
    else:
        together = Detector(batched.json["path"], score=0).detect_batch([PHOTOS["coffee"], PHOTOS["cat"]])
        assert_same_boxes(together[1][:3], expected[:3])
    for flags in [["--fp16"], ["--int8", "--calib", squares]] * has_extra("rtx"):
        assert Path(cli("build-engine", IMPORTED, *flags, "--device", "rtx", "--json").json["path"]).stat().st_size


def test_the_rewrites_for_openvino_change_no_value(cli):
    write_as_its_tool_does("yolov8")
    cli("import", "other.onnx")
    model = OnnxModel.read(IMPORTED)
    before = in_int8(model, CPU).proto
    after = remove_rejoined_splits(copy_as_uint8(before))
    old, new = (Counter(node.op_type for node in each.graph.node) for each in (before, after))
    assert old["QuantizeLinear"] - new["QuantizeLinear"] == 3  # after the split's two outputs, and the Concat
    assert (old["Split"], new["Split"], new["Pad"]) == (1, 0, 5)
    inputs = {"image": resize(cv2.imread(str(PHOTOS["cat"])), model.spec)}
    outputs = (ReferenceEvaluator(convert_version(each, 19)).run(None, inputs) for each in (before, after))
    for expected, actual in zip(*outputs, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("layout", KINDS)
def test_the_host_picks_the_boxes_that_the_graph_would(cli, layout):
    write_as_its_tool_does(layout)
    cli("import", "other.onnx")
    model = OnnxModel.read(IMPORTED)
    pixels = resize(cv2.imread(str(PHOTOS["cat"])), model.spec)
    expected, host = OnnxRuntimeRunner(model).run(pixels), OpenVinoRunner.of(model)
    (found,) = host.run_batch(pixels, min_score=expected.scores[7:9].mean())
    for wanted, got in zip(expected, found, strict=True):
        np.testing.assert_allclose(got, wanted[:8], atol=1e-3)
    assert len(host.run(pixels).scores) == len(expected.scores)


def test_what_the_file_does_not_state_is_asked_for(cli):
    write_graph(graphs.Yolov8, "other.onnx", {})
    assert cli("import", "other.onnx").refused("--classes", "--resize", "--normalise")
    assert cli("import", "other.onnx", *SETTLED, "--classes", "one,two").refused("3 classes as yolov8", "pose")
    assert cli("import", "other.onnx", *SETTLED, "--layout", "detr").refused("not detr")
    assert cli("predict", "other.onnx", PHOTOS["cat"]).refused("edgedet import other.onnx")
    assert not IMPORTED.exists()
    write_graph(graphs.Yolov8, "other.onnx")
    write(Path("data.yaml"), "names: [no, '010', c]")
    assert cli("import", "other.onnx", *SETTLED, "--classes", "data.yaml", "--json").json["classes"] == [
        "no",
        "010",
        "c",
    ]
    assert cli("import", IMPORTED).refused("needs no import")


@pytest.mark.parametrize(
    ("kind", "metadata", "word"),
    [
        (graphs.Yolov8, {**ULTRALYTICS, "task": "pose"}, "is a pose model"),
        (partial(graphs.Yolov8, extra=51), ULTRALYTICS, "pose"),
        (graphs.Segmenting, {}, "is a segmentation model"),
        (graphs.Yolov8, {**ULTRALYTICS, "names": "__import__('os')"}, "'names'"),
    ],
)
def test_other_kinds_of_model_are_refused_by_name(cli, kind, metadata, word):
    write_graph(kind, "other.onnx", metadata)
    assert cli("import", "other.onnx").refused("other.onnx", word)


def in_fp16_and_out_of_order(path):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    proto = convert_float_to_float16(onnx.load(path), keep_io_types=False)
    proto.graph.node.append(proto.graph.node.pop(0))
    onnx.save(proto, path)


@pytest.mark.parametrize("form", ["fp16", "batch of 4", "any batch", "nms"])
def test_every_form_of_one_network_gives_the_same_boxes(cli, form):
    write_graph(graphs.Yolov8, "plain.onnx")
    plain = import_detector("plain.onnx", nms_iou=0.6 if form == "nms" else None).path
    settings = {"batch of 4": {"batch": 4}, "any batch": {"dynamic_axes": {"images": [0]}}}.get(form, {})
    write_graph(graphs.WithNms if form == "nms" else graphs.Yolov8, "other.onnx", **settings)
    if form == "fp16":
        in_fp16_and_out_of_order("other.onnx")
    result = cli("import", "other.onnx", "--json").json
    assert (result["layout"], result["nms_removed"], result["batchable"]) == ("yolov8", form == "nms", True)
    expected, actual = (Detector(each)(PHOTOS["astronaut"]) for each in (plain, IMPORTED))
    assert (boxes.iou(expected.xyxy[:5], actual.xyxy).max(axis=1) > 0.98).all() and len(expected) >= 5
    assert portability_faults(OnnxModel.read(IMPORTED), TensorRT.named("8.2.1")) == []
    assert len({cli("info", each, "--json").json["macs"] for each in (plain, IMPORTED)}) == 1


def test_rf_detr_is_read_as_its_metadata_states(cli):
    """With three classes, its boxes and its logits both have four columns. It has a sigmoid, and may skip a number."""
    stated = {
        "task": "detect",
        "outputs": {"pred_boxes": "dets", "pred_logits": "labels"},
        "means": MEAN,
        "stds": SPREAD,
        "class_id_to_name": {"0": "ant", "2": "cow"},
        "num_classes": 3,
    }
    write = partial(write_graph, graphs.RfDetr, "other.onnx", output_names=["dets", "labels"])
    network = write({"rfdetr_inference": json.dumps(stated)})
    assert cli("import", "other.onnx", "--json").json["classes"] == ["ant", "cow"]
    bgr = cv2.resize(cv2.imread(str(PHOTOS["astronaut"])), (WIDTH, HEIGHT))
    _, (logits,) = network(torch.tensor((bgr[..., ::-1] / 255 - MEAN) / SPREAD).float().permute(2, 0, 1)[None])
    found = Detector(IMPORTED, score=0)(bgr)
    np.testing.assert_allclose(found.scores, logits[:, ::2].sigmoid().amax(1).sort(descending=True).values, atol=1e-4)
    for changes, word in (
        ({"task": "keypoints"}, "pose"),
        ({"outputs": 1}, "rfdetr_inference"),
        ({"stds": [0] * 3}, "std"),
    ):
        write({"rfdetr_inference": json.dumps(stated | changes)})
        assert cli("import", "other.onnx", "-o", "again.onnx").refused("other.onnx", word)


@pytest.mark.parametrize(
    "wrong",
    [
        {"layout": "yolo"},
        {"colour": "grb"},
        {"resize": 3},
        {"mean": "1,2", "std": 1},
        {"mean": 127},
        {"mean": 0, "std": 0},
        {"mean": "nan", "std": 1},
        {"mean": 0, "std": 1, "normalise": "unit"},
        {"classes": 3.5},
        {"classes": []},
        {"nms_iou": 2},
        {"size": "wide"},
        {"images": "nowhere"},
        {"output": "other.onnx"},
    ],
    ids=str,
)
def test_a_wrong_argument_is_refused(wrong):
    write_graph(graphs.Yolov8, "other.onnx")
    with pytest.raises(EdgedetError):
        import_detector("other.onnx", **wrong)
    assert [each.name for each in Path().iterdir()] == ["other.onnx"]


def test_a_dynamic_input_is_fixed_by_size_and_a_new_operator_is_named(cli):
    write_as_its_tool_does("detr", dynamic_axes={"pixel_values": [0, 2, 3], "pixel_mask": [0, 1, 2]})
    assert cli("import", "other.onnx").refused("--size")
    assert cli("import", "other.onnx", "--size", "128x80", "--json").json["input_wh"] == [128, 80]
    assert "operator LayerNormalization" in portability_faults(OnnxModel.read(IMPORTED), TensorRT.named("8.5.2"))[-1]
    assert portability_faults(OnnxModel.read(IMPORTED), TensorRT.named("8.6.1")) == []


@pytest.mark.parametrize("layout", ["yolov8", "detr"])
def test_any_file_is_counted_timed_and_built_as_it_is(cli, with_gpu, layout):
    network = write_as_its_tool_does(layout)
    weights = sum(each.weight.numel() for each in network.modules() if isinstance(each, torch.nn.Conv2d))
    assert weights <= cli("info", "other.onnx", "--json").json["parameters"] < 1.4 * weights
    (result,) = cli("bench", "other.onnx", "--device", "cpu", "--runs", 3, "--json").json["results"]
    assert (list(result["stages_ms"]), result["trained"]) == (["network"], None) and "network alone" in result["timed"]
    assert cli("build-engine", "other.onnx", "--int8", "--device", "cpu").refused("edgedet import")
    with_gpu("11.4")
    built = cli("build-engine", "other.onnx", "--fp16", "--json").json
    assert "raw outputs differ" in built["checked_on_gpu"]
    assert "Network alone" in cli("bench", built["path"], "--runs", 3).out
    with pytest.raises(EdgedetError, match="not imported"):
        Detector(built["path"])
    assert cli("bundle", built["path"]).refused("not imported")


def test_weights_are_read_from_the_files_own_folder_only(cli, tmp_path):
    write_as_its_tool_does("yolov8")
    (tmp_path / "inner").mkdir()
    onnx.save(onnx.load("other.onnx"), "inner/m.onnx", save_as_external_data=True, location="weights")
    assert cli("import", "inner/m.onnx").status == 0
    proto = onnx.load("inner/m.onnx", load_external_data=False)
    Path("inner/weights").rename("weights")
    Path("inner/link").symlink_to(tmp_path / "weights")
    for location in ("../weights", str(tmp_path / "weights"), "link"):
        for entry in (entry for tensor in proto.graph.initializer for entry in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        write(Path("inner/m.onnx"), proto.SerializeToString())
        assert cli("info", "inner/m.onnx").refused("m.onnx", "its own folder")


@given(
    st.integers(40, 900),
    st.integers(40, 900),
    st.sampled_from(["stretch", "stretch-smooth", "letterbox", "letterbox-corner"]),
)
def test_a_box_comes_back_from_the_input_to_where_it_was(width, height, rule):
    spec, image = small_spec(input_wh=(320, 256), resize=rule), np.zeros((height, width, 3), np.uint8)
    box = np.array([width // 4, height // 3, width * 3 // 4, height])
    image[box[1] : box[3], box[0] : box[2]] = 255
    rows, columns = np.nonzero(resize(image, spec)[0, ..., 0] > 127)
    seen = np.float32([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    found = suppress(Candidates(seen, np.ones(1, np.float32), np.zeros(1, np.int32)), spec, (width, height), 0, 1)
    np.testing.assert_allclose(found.xyxy[0], box, atol=1.1 * max(width / 320, height / 256))


@given(st.integers(40, 4000), st.integers(40, 400), st.booleans())
def test_a_letterboxed_images_own_edges_map_back_exactly(long_side, short_side, upright):
    """Each side is rounded to whole pixels, so the two have different scales."""
    width, height = (short_side, long_side) if upright else (long_side, short_side)
    spec, image = small_spec(input_wh=(320, 256), resize="letterbox"), np.zeros((height, width, 3), np.uint8)
    rows, columns = np.nonzero(resize(image, spec)[0, ..., 0] == 0)
    first, end = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()]) + 1
    half = np.float32([[*first, *(first + end) / 2]])
    found = suppress(Candidates(half, np.ones(1, np.float32), np.zeros(1, np.int32)), spec, (width, height), 0, 1)
    np.testing.assert_allclose(found.xyxy[0], [0, 0, width / 2, height / 2], atol=0.01)
