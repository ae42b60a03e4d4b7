import pytest
import timm
import torch

from edgedet import EdgedetError, catalog
from edgedet.bench.info import describe
from edgedet.checkpoint import Checkpoint
from edgedet.nets.registry import create_network
from edgedet.nets.weights import from_checkpoint


@pytest.mark.parametrize(
    ("name", "parameters", "million_macs"), [("edgedet-n:classes=80", 1_394_975, 390), ("edgedet-s", 2_467_531, 1010)]
)
def test_each_size_has_its_counted_cost(name, parameters, million_macs):
    _, cost = describe(name)
    assert (cost.parameters, round(cost.macs / 1e6)) == (parameters, million_macs)


def test_a_spec_with_no_options_is_the_mobilenetv2_member():
    checkpoint = Checkpoint.read(catalog.shipped_weights()["edgedet-n-voc"])
    assert checkpoint.spec.options == {}
    assert catalog.chosen_options(checkpoint.spec) == {"backbone": "mobilenetv2_100", "width": "96"}
    assert from_checkpoint(checkpoint).laterals[2].conv.weight.shape == (96, 1280, 1, 1)
    assert round(describe("edgedet-n-voc")[1].macs / 1e6) == 636


def test_an_unknown_backbone_in_a_file_is_refused():
    with pytest.raises(EdgedetError, match="backbone=resnet18"):
        create_network(catalog.default_spec("edgedet-n").replace(options={"backbone": "resnet18"}))


@torch.no_grad()
def test_mobilenetv4_computes_what_timms_does(monkeypatch):
    torch.manual_seed(0)
    reference = timm.create_model("mobilenetv4_conv_small", num_classes=0)
    for _ in range(20):  # gives every norm statistics of its own
        reference.forward_features(torch.randn(2, 3, 64, 64))
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: reference.eval())
    network = create_network(catalog.default_spec("edgedet-n"))
    assert network.load_pretrained() == set(network.backbone.state_dict(prefix="backbone."))
    features, rest = torch.rand(1, 32, 48, 48), torch.nn.Sequential(*list(network.backbone.values())[1:])
    torch.testing.assert_close(rest(features), reference.blocks(features), atol=1e-3, rtol=1e-3)
    assert reference.blocks(features).std() > 0.05
