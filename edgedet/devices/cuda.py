"""The little of CUDA's driver API that running an engine takes: memory, a stream, events and a graph."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from edgedet import install
from edgedet.errors import EdgedetError

_BINDINGS = "cuda.bindings.driver"


class Buffer(NamedTuple):
    host: np.ndarray
    """Pinned, so that copies run on the stream."""
    device: int


class Gpu:
    """The first visible GPU, through its primary context, which PyTorch and TensorRT share."""

    def __init__(self) -> None:
        try:
            self._driver = import_module(_BINDINGS)
        except ImportError as error:
            raise EdgedetError(
                "Running on a GPU needs cuda-bindings. In a clone of edgedet, for CUDA 12 (GTX 1080 Ti, JetPack 6):"
                f"{install.shown(install.CUDA_12)}\nFor CUDA 13:{install.shown(install.CUDA_13)}"
            ) from error
        try:
            self._call("cuInit", 0)
            self._device = self._call("cuDeviceGet", 0)
        except (RuntimeError, EdgedetError) as error:
            raise EdgedetError(f"There is no usable NVIDIA GPU here ({error})") from error
        self.name: str = self._call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode().strip()
        self.bus_id: str = self._call("cuDeviceGetPCIBusId", 32, self._device).split(b"\0")[0].decode()
        self.memory_mib: int = self._call("cuDeviceTotalMem", self._device) // 2**20
        parts = (
            getattr(self._driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}")
            for part in ("MAJOR", "MINOR")
        )
        self.sm = ".".join(str(self._call("cuDeviceGetAttribute", part, self._device)) for part in parts)
        self._context: Any = None
        self._owned = ExitStack()

    def open(self) -> None:
        """Take the context, and make the stream and the two events that time it."""
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)
        with self.current():
            self._stream = self._create("cuStreamCreate", "cuStreamDestroy", 1)  # 1: do not wait for the default stream
            self._began, self._ended = (self._create("cuEventCreate", "cuEventDestroy", 0) for _ in range(2))
        self.stream = int(self._stream)

    def close(self) -> None:
        if self._context is not None:
            with self.current():
                self._owned.close()
            self._call("cuDevicePrimaryCtxRelease", self._device)
            self._context = None

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context belongs to a thread, so each use selects it anew."""
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent")

    def allocate(self, shape: tuple[int, ...], dtype: type) -> Buffer:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        pinned = (ctypes.c_byte * size).from_address(int(self._create("cuMemHostAlloc", "cuMemFreeHost", size, 0)))
        host: np.ndarray = np.ctypeslib.as_array(pinned).view(dtype).reshape(shape)
        host.fill(0)
        return Buffer(host, int(self._create("cuMemAlloc", "cuMemFree", size)))

    def upload(self, buffer: Buffer) -> None:
        self._call("cuMemcpyHtoDAsync", buffer.device, buffer.host.ctypes.data, buffer.host.nbytes, self._stream)

    def download(self, buffer: Buffer) -> None:
        self._call("cuMemcpyDtoHAsync", buffer.host.ctypes.data, buffer.device, buffer.host.nbytes, self._stream)

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        """What `enqueue` puts on the stream, as a graph that one call replays; None if it cannot be captured."""
        self._call(
            "cuStreamBeginCapture", self._stream, self._driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        )
        try:
            try:
                enqueue()
            finally:
                graph = self._create("cuStreamEndCapture", "cuGraphDestroy", self._stream)
            launchable = self._create("cuGraphInstantiate", "cuGraphExecDestroy", graph, 0)
        except EdgedetError:
            return None
        return lambda: self._call("cuGraphLaunch", launchable, self._stream)

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Mark the stream before and after, and wait for it."""
        self._call("cuEventRecord", self._began, self._stream)
        yield
        self._call("cuEventRecord", self._ended, self._stream)
        self._call("cuStreamSynchronize", self._stream)

    def last_ms(self) -> float:
        with self.current():
            return self._call("cuEventElapsedTime", self._began, self._ended)

    def _create(self, create: str, destroy: str, *arguments: Any) -> Any:
        handle = self._call(create, *arguments)
        self._owned.callback(self._call, destroy, handle)
        return handle

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if int(status):
            raise EdgedetError(f"CUDA's {function} failed with {status.name}.")
        return results[0] if results else None


def has_driver() -> bool:
    """Whether `Gpu` is worth trying. This is much quicker than importing its bindings."""
    if _BINDINGS in sys.modules:
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_present() -> bool:
    """Whether this process can use one."""
    try:
        Gpu()
    except EdgedetError:
        return False
    return True
