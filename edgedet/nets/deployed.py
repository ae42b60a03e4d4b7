"""The whole model as it is deployed. Evaluation runs this module and export traces it."""

import torch
from torch import Tensor, nn

from edgedet.nets.network import Network


class Deployed(nn.Module):
    """BGR uint8 (batch, height, width, 3) in; the best boxes, scores and class ids out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Cast first: TensorRT cannot transpose uint8.
        return self.select(*self.network(image.float().permute(0, 3, 1, 2)))

    def select(self, logits: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        network, classes = self.network, len(self.network.spec.classes)
        count = min(network.spec.candidates, int(network.anchors.shape[0]))
        # The K best (anchor, class) pairs all lie among the K best anchors, so two small sorts replace a large one.
        best_anchors = network.scores(logits).amax(-1).topk(count).indices
        # Scored again and not gathered: OpenVINO drops a slice that comes before a gather.
        scores, pairs = network.scores(_rows(logits, best_anchors)).flatten(1).topk(count)
        places = torch.div(pairs, classes, rounding_mode="trunc")
        class_ids = pairs - places * classes  # TensorRT 8.2 has no Mod
        chosen = best_anchors.gather(1, places)
        return network.decode(_rows(offsets, chosen), network.anchors[chosen]), scores, class_ids.int()


def _rows(values: Tensor, indices: Tensor) -> Tensor:
    """`values[b, indices[b]]` for each image b."""
    return values.gather(1, indices[..., None].expand(-1, -1, int(values.shape[2])))
