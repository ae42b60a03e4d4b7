import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from edgedet import Detector, catalog
from edgedet.checkpoint import Checkpoint
from edgedet.data.images import read_image
from edgedet.errors import has_extra
from edgedet.export import from_torch
from edgedet.export.recording import compare_with_recording
from edgedet.graph.onnx_file import opset_of
from edgedet.graph.shipped import load_shipped
from edgedet.nets.weights import from_checkpoint
from tests.support import PHOTOS, SHIPPED, assert_same_boxes

CHECKPOINT = catalog.MODELS_DIR / "weights" / f"{SHIPPED}.safetensors"


def test_the_file_takes_pixels_and_gives_boxes_and_scores_apart(shipped_onnx):
    proto = onnx.load(shipped_onnx)
    tensors = {
        t.name: onnx.TensorProto.DataType.Name(t.type.tensor_type.elem_type)
        for t in (*proto.graph.input, *proto.graph.output)
    }
    assert tensors == {"image": "UINT8", "boxes": "FLOAT", "scores": "FLOAT", "class_ids": "INT32"}
    assert opset_of(proto) == 13
    assert not {"BatchNormalization", "Mod", "NonMaxSuppression", "Shape"} & {node.op_type for node in proto.graph.node}


def test_another_program_needs_only_what_the_file_says(shipped_onnx):
    session = onnxruntime.InferenceSession(shipped_onnx)
    spec = json.loads(session.get_modelmeta().custom_metadata_map["edgedet"])
    bgr = cv2.imread(str(PHOTOS["cat"]))
    assert spec["resize"] == "stretch"
    xyxy, scores, class_ids = session.run(None, {"image": cv2.resize(bgr, spec["input_wh"])[None]})
    found = Detector(shipped_onnx)(bgr)
    assert spec["classes"][class_ids[0, 0]] == found.labels[0] == "cat"
    assert scores[0, 0] == pytest.approx(found.scores[0])
    np.testing.assert_allclose(xyxy[0, 0].clip(0, 600) / 600 * ([451, 300] * 2), found.xyxy[0], atol=0.01)


@pytest.mark.parametrize("crop", [np.s_[:, :], np.s_[:220, :], np.s_[:, 60:330]], ids=["square", "wide", "tall"])
def test_checkpoint_and_onnx_agree_on_any_shape_of_image(shipped_onnx, crop):
    bgr = read_image(PHOTOS["astronaut"])[crop]
    expected, actual = (
        Detector(model, score=0.1, backend=backend)(bgr)
        for model, backend in ((CHECKPOINT, "pytorch"), (shipped_onnx, None))
    )
    assert expected.labels == actual.labels != []
    np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=0.05)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-3)


@pytest.mark.parametrize(("op_type", "wrong"), [("Softmax", "Sigmoid"), ("Exp", "Abs")])
def test_an_export_that_differs_writes_nothing(cli, tmp_path, monkeypatch, op_type, wrong):
    trace = from_torch.trace_skeleton

    def faulty(network):
        skeleton = trace(network)
        *_, node = [node for node in skeleton.graph.node if node.op_type == op_type]
        node.op_type = wrong
        del node.attribute[:]
        return skeleton

    monkeypatch.setattr(from_torch, "trace_skeleton", faulty)
    assert cli("export", CHECKPOINT, "-o", "model.onnx").refused("differs from its checkpoint")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("weights", catalog.shipped_weights().values(), ids=catalog.shipped_weights())
def test_the_shipped_skeleton_and_recording_are_current(weights):
    traced, shipped_model = (
        from_torch.convert(from_checkpoint(Checkpoint.read(weights)), "traced"),
        load_shipped(weights),
    )
    convs = [
        [node.name for node in model.proto.graph.node if node.op_type == "Conv"] for model in (traced, shipped_model)
    ]
    assert convs[0] == convs[1]
    agreement = compare_with_recording(traced, weights)
    assert agreement.detections > 0 == agreement.lost


def test_a_default_name_replaces_nothing(cli, small_checkpoint, tmp_path):
    (tmp_path / "m.safetensors").write_bytes(small_checkpoint.read_bytes())
    (tmp_path / "m.onnx").write_text("mine")
    assert cli("export", "m.safetensors").refused("m.onnx already exists", "-o")
    assert cli("export", "m.safetensors", "-o", "m.safetensors").refused(".onnx")
    assert (tmp_path / "m.onnx").read_text() == "mine"
    assert cli("export", "m.safetensors", "-o", "m.onnx", "--json").json["trained"] is False


def test_with_a_frame_size_the_graph_takes_whole_frames(cli):
    assert cli("export", "edgedet-n-voc", "--frame-size", "640x360", "-o", "camera.onnx").status == 0
    frame = cv2.resize(read_image(PHOTOS["astronaut"]), (640, 360))
    xyxy, _, _ = onnxruntime.InferenceSession("camera.onnx").run(None, {"image": frame[None]})
    expected = Detector("edgedet-n-voc", precision="fp32")(frame)[:1]
    np.testing.assert_allclose(xyxy[0, :1].clip(0, [640, 360] * 2), expected.xyxy, atol=2)
    assert_same_boxes(Detector("camera.onnx")(frame)[:1], expected, pixels=2)
    assert cli("build-engine", "camera.onnx", "--int8", "--calib", PHOTOS["cat"].parent, "--device", "cpu").status == 0
    if has_extra("rtx"):
        assert cli("build-engine", "camera.onnx", "--fp16", "--device", "rtx").status == 0
