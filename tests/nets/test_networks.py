import pytest
import timm
import torch

from edgedet import catalog
from edgedet.bench.info import describe
from edgedet.data.images import read_image
from edgedet.nets.blocks import ConvNorm
from edgedet.nets.deployed import Deployed
from edgedet.nets.registry import create_network
from edgedet.nets.weights import load_fitting, to_checkpoint, untrained_network
from tests.support import PHOTOS, small_spec


def test_dualnet_has_the_counted_size():
    _, cost = describe("dualnet-300")
    auxiliary = [layer for layer in cost.layers if layer.name.startswith("auxiliary")]
    assert cost.parameters == 7_392_446
    assert sum(layer.parameters for layer in auxiliary) == 3_822_744
    assert sum(layer.macs for layer in auxiliary) == 599_032_800
    assert sum(layer.macs for layer in cost.layers if layer.name.startswith("backbone")) == 563_125_744


def test_the_baseline_has_the_counted_size():
    _, cost = describe("mobilenetv2-ssd-300")
    assert (cost.parameters, round(cost.macs / 1e6)) == (3_569_702, 684)
    assert [layer.output_chw[1] for layer in cost.layers if layer.name.endswith(".box")] == [19, 10, 5, 3, 2, 1]


@torch.no_grad()
def test_the_backbone_computes_what_timms_does_on_normalised_rgb():
    network = create_network(catalog.default_spec("mobilenetv2-ssd-300"))
    network.load_pretrained()
    reference = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True).eval()
    bgr = torch.from_numpy(read_image(PHOTOS["cat"])[:, :300].copy()).float().permute(2, 0, 1)[None]
    mean, std = (torch.tensor(reference.pretrained_cfg[key]).reshape(3, 1, 1) for key in ("mean", "std"))
    ours, theirs = network.backbone["1"](bgr), reference.bn1(reference.conv_stem((bgr.flip(1) / 255 - mean) / std))
    # Our padding is black where timm's is grey, which only the first row and column see.
    torch.testing.assert_close(ours[..., 1:, 1:], theirs[..., 1:, 1:], atol=2e-3, rtol=1e-3)
    rest = torch.nn.Sequential(*list(network.backbone.values())[1:])
    torch.testing.assert_close(
        rest(theirs), reference.bn2(reference.conv_head(reference.blocks(theirs))), atol=2e-3, rtol=1e-3
    )


@torch.no_grad()
def test_folding_the_norm_changes_nothing():
    block, pixels = ConvNorm(3, 8, 3, reads_pixels=True), torch.rand(4, 3, 64, 64) * 255
    block.norm.momentum = 1.0
    torch.testing.assert_close(block.train()(pixels), block.eval()(pixels), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_a_new_auxiliary_path_barely_disturbs_the_baseline():
    baseline = untrained_network(small_spec())
    dual = create_network(small_spec("dualnet-300", input_wh=(192, 192)))
    load_fitting(dual, to_checkpoint(baseline))
    pixels = torch.rand(1, 3, 192, 192) * 255
    torch.testing.assert_close(
        dual(pixels)[0], baseline(torch.nn.functional.avg_pool2d(pixels, 2))[0], atol=0.05, rtol=0
    )
    torch.testing.assert_close(dual.anchors, baseline.anchors * 2)


@pytest.mark.parametrize("candidates", [1, 50, 1000])
def test_two_small_sorts_pick_what_one_large_sort_would(candidates):
    network = create_network(small_spec(candidates=candidates))
    torch.manual_seed(0)
    logits, offsets = torch.randn(2, len(network.anchors), 3), torch.randn(2, len(network.anchors), 4)
    xyxy, scores, class_ids = Deployed(network).select(logits, offsets)
    expected, pairs = network.scores(logits).flatten(1).topk(scores.shape[1])
    torch.testing.assert_close(scores, expected)
    assert class_ids.tolist() == (pairs % 2).tolist()
    torch.testing.assert_close(xyxy[1], network.decode(offsets, network.anchors)[1, pairs[1] // 2])
