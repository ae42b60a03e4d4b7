"""What every architecture offers to training and export."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgedet import catalog
from edgedet.spec import LARGEST_LOG_GROWTH, ModelSpec

_FINE_STRIDES = (16, 32, 64)


class Network(nn.Module):
    """Takes BGR pixels from 0 to 255 as (batch, 3, height, width); gives logits and offsets per anchor.

    Loss and decoding are kept out of `forward`, so that export needs no path of its own.
    """

    has_background = True
    """Whether an anchor's last logit is a background class, or else a confidence."""
    anchor_free = False
    """Whether each cell has just one "anchor": its own centre, with a size that only scales its offsets."""
    heads: nn.ModuleList
    anchors: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.centre_step, self.size_step = spec.offset_steps

    def option(self, name: str) -> str | None:
        """The chosen variant, or the architecture's default; None if it has no such option."""
        return catalog.chosen_options(self.spec).get(name)

    def feature_maps(self, pixels: Tensor) -> Sequence[Tensor]:
        """One map for each head."""
        raise NotImplementedError

    def cell_centres(self, level: int, cells: int, side: int) -> Tensor:
        """Where the cells of a map lie along one side of the input, in pixels."""
        if level >= len(_FINE_STRIDES):
            return (torch.arange(cells) + 0.5) * side / cells
        # Padded stride-2 convolutions centre cell i on pixel i * stride. An even grid would be up to half a cell
        # off, by an amount that changes across the image and that a convolution cannot know.
        return (torch.arange(cells) * _FINE_STRIDES[level] + 0.5) * catalog.input_scale(self.spec)

    def anchor_shapes(self, level: int) -> Tensor:
        """The width and height of each anchor of a cell, in input pixels."""
        return torch.tensor(self.spec.anchors[level]) * torch.tensor(self.spec.input_wh)

    def load_pretrained(self) -> set[str]:
        """Load ImageNet weights where the architecture has them, and name the tensors that were set."""
        return set()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        outputs = [head(features) for head, features in zip(self.heads, self.feature_maps(pixels), strict=True)]
        logits, offsets = zip(*outputs, strict=True)
        return torch.cat(logits, 1), torch.cat(offsets, 1)

    def scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., :-1]

    def decode(self, offsets: Tensor, anchors: Tensor) -> Tensor:
        """Corner boxes in input pixels."""
        centres = anchors[..., :2] + offsets[..., :2] * self.centre_step * anchors[..., 2:]
        halves = (offsets[..., 2:] * self.size_step).clamp(max=LARGEST_LOG_GROWTH).exp() * anchors[..., 2:] * 0.5
        return torch.cat([centres - halves, centres + halves], -1)

    def encode(self, xyxy: Tensor, anchors: Tensor) -> Tensor:
        """The offsets that decode to these boxes."""
        shift = ((xyxy[..., :2] + xyxy[..., 2:]) / 2 - anchors[..., :2]) / anchors[..., 2:]
        growth = ((xyxy[..., 2:] - xyxy[..., :2]) / anchors[..., 2:]).log()
        return torch.cat([shift / self.centre_step, growth / self.size_step], -1)

    @torch.no_grad()
    def place_anchors(self) -> None:
        """Lay the spec's anchor shapes over the maps, as centre x, centre y, width and height in input pixels."""
        width, height = self.spec.input_wh
        placed = []
        for level, features in enumerate(self.eval().feature_maps(torch.zeros(0, 3, height, width))):
            rows, columns = features.shape[2:]
            centres = torch.cartesian_prod(
                self.cell_centres(level, rows, height), self.cell_centres(level, columns, width)
            )
            shapes = self.anchor_shapes(level)
            placed.append(torch.cat(torch.broadcast_tensors(centres.flip(1)[:, None], shapes[None]), -1).flatten(0, 1))
        self.register_buffer("anchors", torch.cat(placed), persistent=False)
