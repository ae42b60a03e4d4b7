"""One module for each way that detectors lay out their outputs."""

from edgedet.importing.layouts import detr, yolo26, yolov5, yolov8
from edgedet.importing.layouts.layout import Layout

LAYOUTS: dict[str, Layout] = {
    "yolov5": yolov5.LAYOUT,
    "yolov8": yolov8.LAYOUT,
    "yolo26": yolo26.LAYOUT,
    "detr": detr.LAYOUT,
}
