"""Runs an edgedet engine on Python 3.6 or later, with only TensorRT, NumPy, OpenCV and pycuda.

    from detector import Detector

    with Detector("model.engine") as detect:
        found = detect("street.jpg")
        print(found.xyxy, found.scores, found.labels)

Or, for one line of JSON per image: python3 detector.py IMAGE...
"""

import hashlib
import json
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, List, Optional

import cv2
import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

FORMAT_VERSION = 2
LARGEST_LOG_GROWTH = 6.0
DTYPES = {
    "FLOAT": np.float32,
    "HALF": np.float16,
    "INT32": np.int32,
    "UINT8": np.uint8,
}  # trt.nptype breaks on new NumPy
ENGINE = Path(__file__).with_name("model.engine")
LOGGER = trt.Logger(trt.Logger.ERROR)


class EdgedetError(Exception):
    pass


class Detections:
    """Parallel arrays, in pixels of the source image. Index it as an array: found[found.scores > 0.5]."""

    def __init__(self, xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, classes: List[str]) -> None:
        self.xyxy, self.scores, self.class_ids, self.classes = xyxy, scores, class_ids, classes
        self.labels = [classes[class_id] for class_id in class_ids]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Detections(self.xyxy[rows], self.scores[rows], self.class_ids[rows], self.classes)


class Detector:
    def __init__(self, model: Any = ENGINE, score: float = 0.25, iou: Optional[float] = None) -> None:
        plan, sidecar = Path(model).read_bytes(), json.loads(Path(f"{model}.json").read_text(encoding="utf-8"))
        cuda.init()
        device = cuda.Device(0)
        require_fit(model, plan, sidecar, "{}.{}".format(*device.compute_capability()))
        self.spec, self.classes = sidecar["spec"], sidecar["spec"]["classes"]
        self.score, self.iou = score, self.spec["nms_iou"] if iou is None else iou
        self._anchors = np.array(sidecar["host_anchors"], np.float32) if sidecar["host_anchors"] else None
        self._lock, self._cuda = threading.Lock(), device.retain_primary_context()
        with self._on_gpu():
            self._runtime = trt.Runtime(LOGGER)
            if sidecar["dla_core"] is not None:
                self._runtime.DLA_core = sidecar["dla_core"]
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            if self._engine is None:
                raise EdgedetError(f"TensorRT could not load {model}. Rebuild it: {sidecar['rebuild']}")
            self._context, self._stream = self._engine.create_execution_context(), cuda.Stream()
            self._allocate()

    def _allocate(self) -> None:
        engine, self._by_name = self._engine, hasattr(self._engine, "num_io_tensors")  # from TensorRT 8.5 on
        if self._by_name:
            self._names = [engine.get_tensor_name(place) for place in range(engine.num_io_tensors)]
            layouts = [(engine.get_tensor_shape(name), engine.get_tensor_dtype(name)) for name in self._names]
        else:
            self._names = [engine.get_binding_name(place) for place in range(engine.num_bindings)]
            layouts = [
                (engine.get_binding_shape(place), engine.get_binding_dtype(place))
                for place in range(engine.num_bindings)
            ]
        self._host, self._device = {}, {}
        for name, (shape, dtype) in zip(self._names, layouts):
            self._host[name] = cuda.pagelocked_zeros(tuple(shape), DTYPES[dtype.name])
            self._device[name] = cuda.mem_alloc(self._host[name].nbytes)
            if self._by_name:
                self._context.set_tensor_address(name, int(self._device[name]))

    def __call__(self, image: Any) -> Detections:
        """Take a path, a PIL image or a BGR uint8 array."""
        bgr, size = as_bgr(image), self.spec["input_wh"]
        pixels, origin, scale = resize(bgr, size[0], size[1], self.spec["resize"])
        outputs = self._run(pixels)
        xyxy, scores, class_ids = self._boxes(outputs), outputs["scores"], outputs["class_ids"]
        if not (np.isfinite(scores).all() and np.isfinite(xyxy).all()):
            raise EdgedetError("The engine gave NaN or infinite outputs.")
        rows = np.flatnonzero(scores >= self.score)
        rows = rows[suppress(xyxy[rows], class_ids[rows], self.iou)]
        in_image = ((xyxy[rows] - origin * 2) / (scale * 2)).clip(0, bgr.shape[1::-1] * 2).astype(np.float32)
        found = Detections(in_image, scores[rows], class_ids[rows], self.classes)
        return found[(in_image[:, 2:] > in_image[:, :2]).all(axis=1)]

    def _run(self, pixels: np.ndarray) -> dict:
        with self._on_gpu():
            self._host["image"][0] = pixels
            cuda.memcpy_htod_async(self._device["image"], self._host["image"], self._stream)
            if self._by_name:
                ran = self._context.execute_async_v3(self._stream.handle)
            else:
                ran = self._context.execute_async_v2(
                    [int(self._device[name]) for name in self._names], self._stream.handle
                )
            if not ran:
                raise EdgedetError("TensorRT could not run the engine; its messages are above.")
            outputs = [name for name in self._names if name != "image"]
            for name in outputs:
                cuda.memcpy_dtoh_async(self._host[name], self._device[name], self._stream)
            self._stream.synchronize()
            return {name: self._host[name][0].copy() for name in outputs}

    def _boxes(self, outputs: dict) -> np.ndarray:
        if self._anchors is None:
            return outputs["boxes"]
        # TensorRT 8.2 cannot be kept from decoding in FP16, so it is done here.
        offsets, anchors = outputs["box_offsets"], self._anchors[outputs["anchor_ids"]]
        centre_step, size_step = self.spec["offset_steps"]
        centres = anchors[:, :2] + offsets[:, :2] * centre_step * anchors[:, 2:]
        halves = np.exp(np.minimum(offsets[:, 2:] * size_step, LARGEST_LOG_GROWTH)) * anchors[:, 2:] / 2
        return np.hstack([centres - halves, centres + halves])

    @contextmanager
    def _on_gpu(self) -> Iterator[None]:
        """A context belongs to a thread, so each use selects it anew."""
        with self._lock:
            if self._cuda is None:
                raise EdgedetError("This Detector is closed.")
            self._cuda.push()
            try:
                yield
            finally:
                cuda.Context.pop()

    def close(self) -> None:
        if self._cuda is not None:
            with self._on_gpu():
                del self._context, self._engine, self._runtime, self._device, self._host, self._stream
                self._cuda = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def require_fit(model: Any, plan: bytes, sidecar: dict, sm: str) -> None:
    version = ".".join(trt.__version__.split(".")[:3])
    faults = [
        (sidecar["format_version"] > FORMAT_VERSION, "is newer than this script; bundle it again"),
        (
            hashlib.sha256(plan).hexdigest() != sidecar["plan_sha256"],
            "is damaged, or not the plan its sidecar describes",
        ),
        (
            version != sidecar["runtime_version"],
            f"was built with TensorRT {sidecar['runtime_version']}, but this board has {version}",
        ),
        (
            sidecar["sm"] not in (None, sm),
            f"was built for {sidecar['gpu']} (SM {sidecar['sm']}), but this GPU is SM {sm}",
        ),
    ]
    for found, cause in faults:
        if found:
            raise EdgedetError(f"{model} {cause}.\nRebuild it: {sidecar['rebuild']} --host USER@BOARD")


def as_bgr(image: Any) -> np.ndarray:
    if isinstance(image, (str, Path)):
        bgr = cv2.imread(str(image))  # turns it upright
        if bgr is None:
            raise EdgedetError(f"Cannot read the image {image}.")
        return bgr
    if hasattr(image, "convert"):
        from PIL import ImageOps

        return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(image).convert("RGB")), cv2.COLOR_RGB2BGR)
    if image.dtype != np.uint8 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise EdgedetError(f"An image must be BGR uint8 of shape (height, width, 3), not {image.dtype} {image.shape}.")
    return (
        image
        if image.shape[2:] == (3,)
        else cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
    )


def resize(bgr: np.ndarray, width: int, height: int, rule: str) -> tuple:
    """The pixels, where the image starts in them, and its scale in x and y."""
    scale = (width / bgr.shape[1], height / bgr.shape[0])
    if rule == "stretch":
        return cv2.resize(bgr, (width, height)), (0, 0), scale
    if rule == "stretch-smooth":
        from PIL import Image

        return np.asarray(Image.fromarray(bgr).resize((width, height), Image.BILINEAR)), (0, 0), scale  # type: ignore
    inner = [max(1, round(side * min(scale))) for side in bgr.shape[1::-1]]
    left, top = (width - inner[0]) // 2, (height - inner[1]) // 2
    pixels = np.full((height, width, 3), 114, np.uint8)
    pixels[top : top + inner[1], left : left + inner[0]] = cv2.resize(bgr, tuple(inner))
    return pixels, (left, top), (inner[0] / bgr.shape[1], inner[1] / bgr.shape[0])


def suppress(xyxy: np.ndarray, class_ids: np.ndarray, iou: float) -> List[int]:
    """Per-class NMS over boxes that come best first."""
    areas, waiting, kept = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1), np.arange(len(xyxy)), []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        shared = (
            (np.minimum(xyxy[best, 2:], xyxy[rest, 2:]) - np.maximum(xyxy[best, :2], xyxy[rest, :2]))
            .clip(min=0)
            .prod(axis=1)
        )
        waiting = rest[(shared <= iou * (areas[best] + areas[rest] - shared)) | (class_ids[rest] != class_ids[best])]
    return kept


if __name__ == "__main__":
    try:
        with Detector() as detect:
            for source in sys.argv[1:]:
                found = detect(source)
                print(
                    json.dumps(
                        {
                            "source": source,
                            "xyxy": found.xyxy.tolist(),
                            "scores": found.scores.tolist(),
                            "labels": found.labels,
                        }
                    )
                )
    except (EdgedetError, OSError) as error:
        sys.exit(f"Error: {error}")
