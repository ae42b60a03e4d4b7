"""Hugging Face models, made from transformers' own configurations with seeded weights."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from edgedet import Detector
from edgedet.errors import has_extra
from tests.support import PHOTOS, skip_outside_ci, write

NAMES = {0: "ant", 1: "bee", 2: "cow"}
WIDTHS = [8, 16, 24, 32]
SMALL = {
    "id2label": NAMES,
    "num_queries": 10,
    "decoder_layers": 2,
    "encoder_in_channels": WIDTHS[1:],
    "decoder_in_channels": [32] * 3,
    **dict.fromkeys(("d_model", "encoder_hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 2),
}


@pytest.fixture
def transformers():
    if not has_extra("hub"):
        skip_outside_ci("the hub extra is not installed")
    import transformers

    return transformers


def save(transformers, kind, folder="model"):
    processor, stages = transformers.RTDetrImageProcessor(size={"height": 96, "width": 128}), {"out_indices": [2, 3, 4]}
    if kind == "rt-detr":
        backbone = transformers.RTDetrResNetConfig(embedding_size=8, hidden_sizes=WIDTHS, depths=[1] * 4, **stages)
        config = transformers.RTDetrConfig(backbone_config=backbone, **SMALL)
    elif kind == "d-fine":
        backbone = transformers.HGNetV2Config(
            stem_channels=[3, 8, 8],
            hidden_sizes=WIDTHS,
            stage_in_channels=[8, *WIDTHS[:3]],
            stage_mid_channels=[8] * 4,
            stage_out_channels=WIDTHS,
            stage_num_blocks=[1] * 4,
            stage_numb_of_layers=[1] * 4,
            **stages,
        )
        config = transformers.DFineConfig(backbone_config=backbone, depth_mult=0.34, **SMALL)
    else:
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.YolosConfig(image_size=[64, 96], num_detection_tokens=10, id2label=NAMES, **sizes)
        processor = transformers.YolosImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})
    torch.manual_seed(0)
    network = transformers.AutoModelForObjectDetection.from_config(config).eval().requires_grad_(False)
    # With the usual first weights, the picture fades away in the backbone and every query ties.
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        if hasattr(layer, "running_var"):
            layer.weight.fill_(1.5)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


@pytest.mark.parametrize(("kind", "variant"), [("rt-detr", "sigmoid"), ("d-fine", "sigmoid"), ("yolos", "softmax")])
def test_a_folder_gives_the_boxes_of_its_own_pipeline(cli, transformers, kind, variant):
    network, processor = save(transformers, kind)
    result = cli("import", "model", "--json").json
    assert (result["path"], result["variant"], result["classes"]) == ("model.edgedet.onnx", variant, [*NAMES.values()])
    assert result["check"]["detections"] >= 24 and result["check"]["lost"] == 0
    width, height = result["input_wh"]
    bgr = cv2.resize(cv2.imread(str(PHOTOS["astronaut"])), (width, height))
    outputs = network(**processor(images=bgr[..., ::-1].copy(), return_tensors="pt"))
    (theirs,) = processor.post_process_object_detection(outputs, 0, [(height, width)])
    best, found = theirs["scores"].argmax(), Detector(result["path"], score=0)(bgr)
    assert (found.class_ids[0], found.scores[0]) == (
        theirs["labels"][best],
        pytest.approx(theirs["scores"][best].item(), abs=1e-3),
    )
    np.testing.assert_allclose(found.xyxy[0], theirs["boxes"][best].numpy().clip(0, [width, height] * 2), atol=0.1)


def test_an_id_downloads_only_settings_and_safetensors(cli, transformers, monkeypatch):
    save(transformers, "yolos", "stored")
    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *ids, **kept: asked.append((ids, kept)) or "stored")
    result = cli("import", "someone/tiny-v1.5", "--size", "128x64", "--json").json
    assert (result["path"], result["input_wh"]) == ("tiny-v1.5.edgedet.onnx", [128, 64])
    ((ids, kept),) = asked
    assert ids == ("someone/tiny-v1.5",) and {Path(each).suffix for each in kept["allow_patterns"]} == {
        ".json",
        ".safetensors",
    }


def test_no_pickle_and_no_code_of_the_models_own_is_run(cli, transformers):
    network, _ = save(transformers, "yolos")
    shutil.copytree("model", "pickled")
    Path("pickled/model.safetensors").unlink()
    torch.save(network.state_dict(), "pickled/pytorch_model.bin")
    assert cli("import", "pickled").refused("pickled", "safetensors")
    write(Path("pickled/model.safetensors.index.json"), json.dumps({"weight_map": {"a": "pytorch_model.bin"}}))
    assert cli("import", "pickled").refused("pickled", "safetensors")

    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}}
    write(Path("model/config.json"), json.dumps(json.loads(Path("model/config.json").read_text()) | own))
    write(Path("model/own.py"), f"open({str(Path('ran').absolute())!r}, 'w')")
    assert cli("import", "model").refused("model", "custom code") and not Path("ran").exists()


def test_a_model_without_a_detectors_weights_is_refused(cli, transformers):
    network, _ = save(transformers, "yolos")
    network.vit.save_pretrained("model")
    assert cli("import", "model").refused("model lacks")
    Path("empty").mkdir()
    assert cli("import", "empty").refused("config.json")
