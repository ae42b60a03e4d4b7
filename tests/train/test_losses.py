import numpy as np
import pytest
import torch

from edgedet import EdgedetError, boxes
from edgedet.nets.registry import create_network
from edgedet.train.batches import Targets
from edgedet.train.fitting import fit_anchors
from edgedet.train.losses import LOSSES, choose_loss
from edgedet.train.reading import IGNORE
from tests.support import small_spec

CASES = [("mobilenetv2-ssd-300", "quality"), ("mobilenet-ssd", "multibox"), ("squeezedet", "squeezedet")]


def free_outputs(network):
    anchors = len(network.anchors)
    return torch.zeros(1, anchors, 3, requires_grad=True), torch.zeros(1, anchors, 4, requires_grad=True)


@pytest.mark.parametrize(("architecture", "loss"), CASES)
def test_the_least_loss_is_at_the_labelled_box(architecture, loss):
    network = create_network(small_spec(architecture))
    logits, offsets = free_outputs(network)
    targets = Targets(torch.tensor([0]), torch.tensor([[20.0, 30, 70, 60]]), torch.tensor([1]))
    optimiser = torch.optim.Adam(
        [{"params": logits, "lr": 0.3}, {"params": offsets, "lr": 0.005 / network.centre_step}]
    )
    for _ in range(250):
        optimiser.zero_grad()
        sum(LOSSES[loss](network, logits, offsets, targets).values()).backward()
        optimiser.step()
    anchor, class_id = divmod(int(network.scores(logits).argmax()), 2)
    assert class_id == 1
    torch.testing.assert_close(network.decode(offsets, network.anchors)[0, anchor], targets.xyxy[0], atol=2, rtol=0)


@pytest.mark.parametrize(("architecture", "loss"), CASES)
def test_a_crowd_is_neither_object_nor_background(architecture, loss):
    network = create_network(small_spec(architecture))
    crowd = Targets(torch.tensor([0]), torch.tensor([[-500.0, -500, 500, 500]]), torch.tensor([IGNORE]))
    nothing = Targets(*(column[:0] for column in crowd))
    totals = [sum(LOSSES[loss](network, *free_outputs(network), targets).values()) for targets in (crowd, nothing)]
    assert totals[0] == 0 < totals[1]


def test_a_loss_for_another_head_is_refused():
    with pytest.raises(EdgedetError, match="Use squeezedet"):
        choose_loss(create_network(small_spec("squeezedet")), "multibox")


def test_fitted_anchors_cover_the_data_better_and_keep_their_maps():
    shapes = np.random.default_rng(0).uniform([0.02, 0.2], [0.04, 0.4], (500, 2))
    anchors = small_spec().anchors
    fitted = fit_anchors(anchors, shapes)

    def cover(levels):
        return (
            boxes.iou(*(np.pad(each, ((0, 0), (2, 0))) for each in (shapes, np.concatenate(levels)))).max(axis=1).mean()
        )

    assert cover(fitted) > 0.75 > 0.5 > cover(anchors)
    assert fitted[1:] == anchors[1:]
