"""Tells which benchmark's rules of scoring a set comes with."""

import re
from collections.abc import Sequence

from edgedet.data.dataset import Benchmark, Sample

_VOC_CLASSES = frozenset(
    [
        "aeroplane",
        "bicycle",
        "bird",
        "boat",
        "bottle",
        "bus",
        "car",
        "cat",
        "chair",
        "cow",
        "diningtable",
        "dog",
        "horse",
        "motorbike",
        "person",
        "pottedplant",
        "sheep",
        "sofa",
        "train",
        "tvmonitor",
    ]
)
_VOC_2007_NAME = re.compile(r"00\d{4}")
_BY_FORMAT = {"Pascal VOC": Benchmark.VOC, "plain text": Benchmark.VOC, "KITTI": Benchmark.KITTI}


def mark_benchmark(samples: Sequence[Sample], label_format: str) -> None:
    """Set each sample's `benchmark`, unless its reader found it to be COCO's own."""
    usual = _BY_FORMAT.get(label_format.partition(" (")[0], Benchmark.OTHER)
    # Many private sets copy VOC 2007's folder names and XML header, so its classes and image names must tell.
    classes = {label for sample in samples for label in sample.labels}
    is_pascal = label_format == "Pascal VOC" and classes <= _VOC_CLASSES and 2 * len(classes) > len(_VOC_CLASSES)
    for sample in samples:
        if sample.benchmark is not Benchmark.COCO:
            sample.benchmark = Benchmark.VOC_2007 if is_pascal and _VOC_2007_NAME.fullmatch(sample.name) else usual
