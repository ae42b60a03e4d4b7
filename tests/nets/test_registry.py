"""Every architecture and variant takes the whole road."""

import pytest
import timm
import torch

from edgedet import EdgedetError, catalog
from edgedet.backends.registry import choose_backend
from edgedet.bench.info import describe
from edgedet.devices.target import open_target
from edgedet.engines.building import build
from edgedet.engines.request import BuildRequest
from edgedet.errors import has_extra
from edgedet.export.from_torch import compare_with_network, convert
from edgedet.graph.cost import count_cost
from edgedet.inference.comparison import EXACT
from edgedet.nets.registry import create_network
from edgedet.nets.weights import untrained_network
from edgedet.train.batches import Batch, Targets
from edgedet.train.hardware import Hardware
from edgedet.train.recipe import Recipe
from edgedet.train.trainer import Trainer
from tests.support import PHOTOS

VARIANTS = [
    "fire-frd:equation=2,bypass=off",
    "mobile-frd:equation=2",
    "dualnet-300:fusion=late,auxiliary=shared",
    "dualnet-300:fusion=detection,method=concat",
]
CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.mark.parametrize("name", [*catalog.architectures(), *VARIANTS])
def test_it_trains_a_step_exports_with_parity_and_builds_a_plan(name):
    network = untrained_network(catalog.resized(catalog.default_spec(name), "130x98"))
    width, height = network.spec.input_wh
    images = torch.randint(256, (2, height, width, 3), dtype=torch.uint8)
    trainer = Trainer(network, set(), Recipe(), CPU)
    one_box = Targets(torch.tensor([0]), torch.tensor([[10.0, 10, 60, 70]]), torch.tensor([1]))
    for targets in (Targets(*(column[:0] for column in one_box)), one_box):
        losses = trainer.step(Batch(images, targets), 0.0)
        assert all(torch.tensor(list(losses.values())).isfinite())
        assert (losses["box_loss"] > 0) == bool(len(targets.xyxy))
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in network.parameters())
    assert next(network.backbone.parameters()).grad.any()

    network = untrained_network(network.spec)
    model = convert(network, name)
    assert compare_with_network(model, network, [PHOTOS["cat"]]).head_error < EXACT.head_error
    if not has_extra("rtx"):
        pytest.skip("TensorRT-RTX is published for x86-64 Linux only")
    with open_target("rtx") as target:
        engine = build(model, BuildRequest("fp16"), choose_backend(target)).engine
    assert len(engine.content) > count_cost(model.proto).parameters


def counted(name):
    return count_cost(convert(create_network(catalog.default_spec(name)), name).proto)


@pytest.mark.parametrize(
    ("name", "parameters", "macs"),
    [
        ("fire-frd", 14_076_424, 67_603_687_744),
        ("fire-frd:size=300x300,classes=20", 15_134_113, 12_801_887_008),
        ("mobile-frd", 7_387_001, 1_726_264_000),
        ("mobile-frd:classes=90", 8_410_751, 1_814_914_240),
        ("mobilenet-ssd", 5_783_417, 1_148_479_168),
        ("mobilenet-ssd:classes=90", 6_807_167, 1_237_129_408),
        ("mobile-frd:bypass=off,concatenation=off", 5_783_417, 1_148_479_168),
        ("squeezedet", 2_082_120, 5_283_053_568),
        ("squeezedet-plus", 7_021_640, 38_534_011_200),
        ("dualnet-512", 7_392_446, 3_348_299_584),
    ],
)
def test_counts_of_the_real_network(name, parameters, macs):
    cost = counted(name)
    assert (cost.parameters, cost.macs) == (parameters, macs)


def test_counts_of_parts():
    def parameters_of(cost, numbers):
        return sum(
            layer.parameters
            for layer in cost.layers
            if layer.name.split(".")[:2] in [["backbone", str(n)] for n in numbers]
        )

    mobile = counted("mobile-frd")
    assert (parameters_of(mobile, range(1, 13)), parameters_of(mobile, (9, 10, 11))) == (3_209_344, 2_406_912)
    assert len(create_network(catalog.default_spec("fire-frd")).anchors) == 76 * 22 * 9 == 15_048
    assert len(create_network(catalog.default_spec("fire-frd:size=300")).anchors) == 17 * 17 * 9
    assert round(describe("mobilenetv2-ssd-300", classes=80)[1].macs / 1e6) == 874


def test_shared_auxiliary_weights_are_one_tensor():
    network = create_network(catalog.default_spec("dualnet-300:auxiliary=shared"))
    assert network.auxiliary["7"].expand.conv.weight is network.backbone["15"].expand.conv.weight


@torch.no_grad()
def test_mobilenet_takes_timms_weights_up_to_the_first_concatenation(monkeypatch):
    reference = timm.create_model("mobilenetv1_100.ra4_e3600_r224_in1k", num_classes=0).eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: reference)
    plain, reusing = (create_network(catalog.default_spec(name)) for name in ("mobilenet-ssd", "mobile-frd"))
    assert max(int(name.split(".")[1]) for name in reusing.load_pretrained()) == 8
    plain.load_pretrained()
    features = torch.rand(1, 32, 32, 32)
    rest = torch.nn.Sequential(*(plain.backbone.get_submodule(name) for name in plain.backbone.order[1:]))
    torch.testing.assert_close(rest(features), reference.blocks(features), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("fire-frd:bypass=no", r"no setting bypass=no\..* bypass=on\|off"),
        ("squeezedet:bypass=on", r"It has: size=WxH, classes=1\.\.2000\.$"),
        ("fire-frd:size=3x3", "from 64 to 4096; not '3x3'"),
        ("fire-frd:classes=0", r"no setting classes=0\..* classes=1\.\.2000"),
    ],
)
def test_a_wrong_setting_lists_the_right_ones(name, right):
    with pytest.raises(EdgedetError, match=right):
        catalog.default_spec(name)


def test_models_lists_them_all(cli):
    assert {each["name"] for each in cli("models", "--json").json["models"]} == {
        *catalog.architectures(),
        *catalog.shipped_weights(),
    }


@pytest.mark.parametrize(
    "listing", [each for each in catalog.list_models() if each.trained], ids=lambda each: each.name
)
def test_the_listed_figures_are_those_of_the_weights_and_their_card(listing):
    assert listing.million_macs == round(describe(listing.name)[1].macs / 1e6)
    assert f"{listing.score:.3f}" in catalog.shipped_weights()[listing.name].with_suffix(".md").read_text()
