"""What a detector found in one frame of a source."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from edgedet.data.images import as_bgr
from edgedet.detections import Detections
from edgedet.streams.source import Picture, Source

if TYPE_CHECKING:
    from edgedet.tracking.counting import Counts, Event


@dataclass(frozen=True, eq=False)
class FrameDetections(Detections):
    origin: Source = field(repr=False)
    picture: Picture = field(repr=False)
    size_wh: tuple[int, int]
    frame: int
    """Its place in the source, from 0."""
    time_s: float | None
    """Seconds since the source's first frame. None for an image."""
    dropped: int
    """How many of this source's frames were passed over so far: those lost to damage, or late in a live source."""
    track_ids: np.ndarray | None = None
    events: "tuple[Event, ...]" = ()
    """The lines that were crossed and the zones that were entered or left in this frame."""
    zones: tuple[dict[str, Any], ...] = ()
    """For each zone, how many are `inside` by class, and `dwell_s` by track id."""
    counts: "Counts | None" = field(default=None, repr=False)
    """This source's totals, which go on growing. `counts.to_dict()` takes a copy."""

    per_box = (*Detections.per_box, "track_ids")

    @property
    def source(self) -> str:
        return self.origin.name

    @property
    def image(self) -> np.ndarray:
        """The whole picture in BGR. It is decoded when first asked for."""
        return self.picture.image

    def draw(self, image: Any = None) -> np.ndarray:
        """Give a BGR copy of the image, by default this frame's own, with the boxes, labels and track ids drawn."""
        from edgedet.drawing import draw_boxes

        bgr = self.image if image is None else as_bgr(image)
        return draw_boxes(bgr, self.xyxy, self.class_ids, self.labels, self.scores, self.track_ids)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        fields: dict[str, Any] = {"source": self.source}
        if self.origin.is_video:
            fields |= {"frame": self.frame, "time_s": self.time_s, "dropped": self.dropped}
        fields |= super().to_dict()
        if self.track_ids is not None:
            fields["track_ids"] = self.track_ids.tolist()
        if self.counts:
            fields |= {"events": list(self.events), "zones": list(self.zones)}
        return fields
