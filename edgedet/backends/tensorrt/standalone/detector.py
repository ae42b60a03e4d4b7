"""Runs an edgedet engine on Python 3.6 or later, with only what JetPack has: TensorRT, NumPy and OpenCV.

    from detector import Detector

    with Detector("model.engine") as detect:
        found = detect("street.jpg")
        print(found.xyxy, found.scores, found.labels)

Or, for one line of JSON per image: python3 detector.py IMAGE...
"""

import ctypes
import hashlib
import json
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence

import cv2
import numpy as np

FORMAT_VERSION = 2
DEFAULT_SCORE = 0.25
LARGEST_LOG_GROWTH = 6.0
# trt.nptype is broken by newer NumPy.
DTYPES = {"FLOAT": np.float32, "HALF": np.float16, "INT32": np.int32, "UINT8": np.uint8}
ENGINE_NAME = "model.engine"
ENGINE = Path(__file__).with_name(ENGINE_NAME)

_loggers: list = []  # TensorRT keeps using the first that it is given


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
    """It may be called from several threads. `engine` runs the network in place of this process's TensorRT."""

    def __init__(
        self, model: Any = ENGINE, score: float = DEFAULT_SCORE, iou: Optional[float] = None, engine: Any = None
    ) -> None:
        sidecar = json.loads(Path(f"{model}.json").read_text(encoding="utf-8"))
        self._engine = engine or Engine(model, sidecar)
        self.spec, self.classes = sidecar["spec"], sidecar["spec"]["classes"]
        self.score, self.iou = score, self.spec["nms_iou"] if iou is None else iou
        self._anchors = np.array(sidecar["host_anchors"], np.float32) if sidecar["host_anchors"] else None

    def __call__(self, image: Any) -> Detections:
        """Take a path, a PIL image or a BGR uint8 array."""
        return self.detect_batch([image])[0]

    def detect_batch(self, images: Sequence[Any], laps: Optional[List[float]] = None) -> List[Detections]:
        """Detect in at most one batch of images. `laps` gets the times at which the resize and the network end."""
        inputs, placements = self.inputs(images)
        resized = time.perf_counter()
        candidates = self.candidates(inputs)
        if laps is not None:
            laps += resized, time.perf_counter()
        return [self._detections(*found, *placed) for found, placed in zip(candidates, placements)]

    def inputs(self, images: Sequence[Any]) -> tuple:
        """The engine's inputs, and where each image lies in them."""
        width, height = self.spec["input_wh"]
        pixels = np.full((self.spec["batch"], height, width, 3), 114, np.uint8)
        placements = [resize(as_bgr(image), pixels[row], self.spec["resize"]) for row, image in enumerate(images)]
        return {"image": pixels}, placements

    def candidates(self, inputs: Dict[str, np.ndarray]) -> List[tuple]:
        """For each image, the boxes in input pixels, the scores and the class ids before NMS."""
        outputs = self._engine.execute(inputs)
        return list(zip(self._boxes(outputs), outputs["scores"], outputs["class_ids"].astype(np.int32)))

    def _boxes(self, outputs: dict) -> np.ndarray:
        if self._anchors is None:
            return outputs["boxes"]
        # TensorRT 8.2 cannot be kept from decoding in FP16, so it is done here.
        offsets, anchors = outputs["box_offsets"], self._anchors[outputs["anchor_ids"].astype(int)]
        centre_step, size_step = self.spec["offset_steps"]
        centres = anchors[..., :2] + offsets[..., :2] * centre_step * anchors[..., 2:]
        halves = np.exp(np.minimum(offsets[..., 2:] * size_step, LARGEST_LOG_GROWTH)) * anchors[..., 2:] / 2
        return np.concatenate([centres - halves, centres + halves], -1)

    def _detections(
        self, xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, origin: tuple, scale: tuple, size: tuple
    ) -> Detections:
        if not np.isfinite(scores.sum() + xyxy.sum()):
            raise EdgedetError("The engine gave NaN or infinite outputs.")
        rows = np.flatnonzero(scores >= self.score)
        rows = rows[suppress(xyxy[rows], class_ids[rows], self.iou)]
        in_image = ((xyxy[rows] - origin * 2) / (scale * 2)).clip(0, size * 2).astype(np.float32)
        visible = (in_image[:, 2:] > in_image[:, :2]).all(axis=1)
        return Detections(in_image[visible], scores[rows[visible]], class_ids[rows[visible]], self.classes)

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Cuda:
    """The first GPU, through the driver's own library, so that nothing has to be installed or compiled."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise ImportError(f"CUDA's driver cannot be loaded: {error}") from error
        self._device, major, minor = c_int(), c_int(), c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self._device), 0)
        self.call("cuDeviceGetAttribute", byref(major), 75, self._device)
        self.call("cuDeviceGetAttribute", byref(minor), 76, self._device)
        self.sm = f"{major.value}.{minor.value}"
        self._context, self._owned = c_void_p(), ExitStack()

    def open(self) -> None:
        self.call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        with self.current():
            self.stream = self.create("cuStreamCreate", "cuStreamDestroy_v2", 1)  # 1: ignore the default stream

    def close(self) -> None:
        with self.current():
            self._owned.close()
        self.call("cuDevicePrimaryCtxRelease", self._device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context belongs to a thread, so each use selects it anew."""
        self.call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def allocate(self, shape: tuple, dtype: Any) -> tuple:
        """An array in pinned memory, and the address of as much memory on the GPU."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        pinned = self.create("cuMemHostAlloc", "cuMemFreeHost", c_size_t(size), 0)
        host = np.frombuffer((ctypes.c_byte * size).from_address(pinned.value or 0), dtype).reshape(shape)
        host.fill(0)
        return host, self.create("cuMemAlloc_v2", "cuMemFree_v2", c_size_t(size))

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """What `enqueue` puts on the stream, as a CUDA graph that one call replays; or `enqueue` if it cannot be."""
        try:
            graph = c_void_p()
            self.call("cuStreamBeginCapture_v2", self.stream, 1)  # 1: other threads may go on using CUDA
            try:
                enqueue()
            finally:
                self.call("cuStreamEndCapture", self.stream, byref(graph))
                self._owned.callback(self.call, "cuGraphDestroy", graph)
            launchable = self.create("cuGraphInstantiate", "cuGraphExecDestroy", graph, None, None, c_size_t(0))
        except EdgedetError:
            return enqueue
        return lambda: self.call("cuGraphLaunch", launchable, self.stream)

    def create(self, create: str, destroy: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(create, byref(handle), *arguments)
        self._owned.callback(self.call, destroy, handle)
        return handle

    def call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._library, function)(*arguments)
        if status:
            hint = " Is this user in the group 'video'?" if function == "cuInit" else ""
            raise EdgedetError(f"CUDA's {function} failed with error {status}.{hint}")


class Engine:
    """A plan on the GPU, with its buffers allocated once."""

    def __init__(self, model: Any, sidecar: dict) -> None:
        import tensorrt as trt

        plan, self._lock, self._cuda = Path(model).read_bytes(), threading.Lock(), Cuda()
        require_fit(model, plan, sidecar, ".".join(trt.__version__.split(".")[:3]), self._cuda.sm)
        _loggers[:] = _loggers or [trt.Logger(trt.Logger.ERROR)]
        self._cuda.open()
        with self._cuda.current():
            self._runtime = trt.Runtime(_loggers[0])
            if sidecar["dla_core"] is not None:
                self._runtime.DLA_core = sidecar["dla_core"]
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            self._context: Any = None if self._engine is None else self._engine.create_execution_context()
            if self._context is None:
                raise EdgedetError(f"TensorRT could not load {model}. Rebuild it: {sidecar['rebuild']}")
            self._allocate()
            self._enqueue()  # TensorRT's first run allocates, which a capture may not
            self._cuda.call("cuStreamSynchronize", self._cuda.stream)
            self._launch = self._cuda.record(self._enqueue)

    def _allocate(self) -> None:
        engine, self._by_name = self._engine, hasattr(self._engine, "num_io_tensors")  # from TensorRT 8.5 on
        self._host: Dict[str, np.ndarray] = {}
        self._device: Dict[str, c_void_p] = {}
        for place in range(engine.num_io_tensors if self._by_name else engine.num_bindings):
            if self._by_name:
                name = engine.get_tensor_name(place)
                shape, dtype = engine.get_tensor_shape(name), engine.get_tensor_dtype(name)
            else:
                name = engine.get_binding_name(place)
                shape, dtype = engine.get_binding_shape(place), engine.get_binding_dtype(place)
            self._host[name], self._device[name] = self._cuda.allocate(tuple(shape), DTYPES[dtype.name])
            if self._by_name:
                self._context.set_tensor_address(name, self._device[name].value)
        self._outputs = [name for name in self._host if name != "image"]

    def _enqueue(self) -> None:
        call, stream, image = self._cuda.call, self._cuda.stream, self._host["image"]
        call("cuMemcpyHtoDAsync_v2", self._device["image"], c_void_p(image.ctypes.data), c_size_t(image.nbytes), stream)
        if self._by_name:
            ran = self._context.execute_async_v3(stream.value)
        else:
            ran = self._context.execute_async_v2([each.value for each in self._device.values()], stream.value)
        if not ran:
            raise EdgedetError("TensorRT could not run the engine; its messages are above.")
        for name in self._outputs:
            host = self._host[name]
            call("cuMemcpyDtoHAsync_v2", c_void_p(host.ctypes.data), self._device[name], c_size_t(host.nbytes), stream)

    def execute(self, inputs: Dict[str, np.ndarray]) -> Dict[str, np.ndarray]:
        with self._lock:
            if not self._host:
                raise EdgedetError("This Detector is closed.")
            self._host["image"][:] = inputs["image"]
            with self._cuda.current():
                self._launch()
                self._cuda.call("cuStreamSynchronize", self._cuda.stream)
            return {name: self._host[name].copy() for name in self._outputs}

    def close(self) -> None:
        with self._lock:
            if self._host:
                self._host = {}
                with self._cuda.current():
                    del self._context, self._engine, self._runtime
                self._cuda.close()


def require_fit(model: Any, plan: bytes, sidecar: dict, version: str, sm: str) -> None:
    if sidecar["format_version"] > FORMAT_VERSION:
        cause = "is newer than this script; bundle it again"
    elif hashlib.sha256(plan).hexdigest() != sidecar["plan_sha256"]:
        cause = "is damaged, or not the plan its sidecar describes"
    elif version != sidecar["runtime_version"]:
        cause = f"was built with TensorRT {sidecar['runtime_version']}, but this board has {version}"
    elif sidecar["sm"] not in (None, sm):
        cause = f"was built for {sidecar['gpu']} (SM {sidecar['sm']}), but this GPU is SM {sm}"
    else:
        return
    raise EdgedetError(f"{model} {cause}.\nRun its kit's run.py again, or: {sidecar['rebuild']} --host USER@BOARD")


def as_bgr(image: Any) -> np.ndarray:
    if isinstance(image, (str, Path)):
        content = np.frombuffer(Path(image).read_bytes(), np.uint8)
        bgr = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None  # turns it upright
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


def resize(bgr: np.ndarray, pixels: np.ndarray, rule: str) -> tuple:
    """Draw the image into `pixels`. Give where it starts in them, its scale in x and y, and its own size."""
    size, room = bgr.shape[1::-1], pixels.shape[1::-1]
    width, height = room
    if rule.startswith("letterbox"):
        width, height = (max(1, round(side * min(room[0] / size[0], room[1] / size[1]))) for side in size)
    left, top = ((room[0] - width) // 2, (room[1] - height) // 2) if rule == "letterbox" else (0, 0)
    while bgr.shape[1] // 2 >= width and bgr.shape[0] // 2 >= height:  # by averaging, as in training
        bgr = cv2.resize(bgr, (bgr.shape[1] // 2, bgr.shape[0] // 2))
    if rule == "stretch-smooth":
        from PIL import Image

        pixels[:] = np.asarray(Image.fromarray(bgr).resize(room, Image.BILINEAR))  # type: ignore
    else:
        pixels[top : top + height, left : left + width] = cv2.resize(bgr, (width, height))
    return (left, top), (width / size[0], height / size[1]), size


def suppress(xyxy: np.ndarray, class_ids: np.ndarray, iou: float) -> np.ndarray:
    """The rows that survive NMS within each class, of boxes that come best first. Not every OpenCV has an NMS."""
    beaten = (overlaps(xyxy, xyxy) > iou) & (class_ids[:, None] == class_ids)
    waiting, kept = np.ones(len(xyxy), bool), []
    for row in range(len(xyxy)):
        if waiting[row]:
            kept.append(row)
            waiting[beaten[row]] = False
    return np.array(kept, int)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The IoU of each box of the first with each of the second."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(min=0).prod(axis=2)
    areas = [(each[:, 2:] - each[:, :2]).prod(axis=1) for each in (first, second)]
    return shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9)


def main() -> None:
    try:
        with Detector() as detect:
            for source in sys.argv[1:]:
                found = detect(source)
                fields = {"xyxy": found.xyxy.tolist(), "scores": found.scores.tolist(), "labels": found.labels}
                print(json.dumps({"source": source, **fields}))
    except (EdgedetError, ImportError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
