"""One module for each way that detectors lay out their outputs."""

from edgedet.importing.layouts import detr, final, gfl, rtdetr, ssd, yolo26, yolov5, yolov8, yolox
from edgedet.importing.layouts.layout import Layout

LAYOUTS: dict[str, Layout] = {
    "yolox": yolox.LAYOUT,
    "yolov5": yolov5.LAYOUT,
    "yolov8": yolov8.LAYOUT,
    "yolo26": yolo26.LAYOUT,
    "rtdetr": rtdetr.LAYOUT,
    "gfl": gfl.LAYOUT,
    "ssd": ssd.LAYOUT,
    "detr": detr.LAYOUT,
    "final": final.LAYOUT,
}
"""If two read a file equally well, the earlier one is taken."""
