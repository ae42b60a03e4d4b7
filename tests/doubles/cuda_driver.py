"""cuda-bindings' driver module over a stand-in card. Each call must also fit the real function's signature."""

import ctypes
import inspect
import time
from types import SimpleNamespace

from cuda.bindings import driver as real

from tests.doubles.gpu import Stream


def make_driver(card):
    def pinned(size, flags):
        memory = ctypes.create_string_buffer(size)
        return card.make(memory, ctypes.addressof(memory))

    def from_pinned(copy, host_place):
        def checked(*arguments):
            assert arguments[host_place] in card.live, "an asynchronous copy needs pinned memory"
            copy(*arguments)

        return checked

    def retain(change):
        card.retained += change
        return 1

    def begin_capture(stream, mode):
        assert not card.live[stream].waiting
        card.live[stream].capturing = True

    def end_capture(stream):
        captured, card.live[stream].waiting, card.live[stream].capturing = card.live[stream].waiting, [], False
        return card.make(captured) if card.can_capture else real.CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED

    def launch(graph, stream):
        card.graph_launches += 1
        for work in card.live[graph]:
            card.enqueue(stream, work)

    def synchronise(stream):
        assert not card.live[stream].capturing
        card.live[stream].finish()

    functions = {
        "cuInit": lambda flags: None,
        "cuDeviceGet": lambda ordinal: 0,
        "cuDeviceGetName": lambda length, device: card.name.encode().ljust(length, b"\0"),
        "cuDeviceGetPCIBusId": lambda length, device: b"0000:01:00.0\0",
        "cuDeviceTotalMem": lambda device: 8 << 30,
        "cuDeviceGetAttribute": lambda attribute, device: int(card.sm.split(".")[attribute.name.endswith("MINOR")]),
        "cuDevicePrimaryCtxRetain": lambda device: retain(1),
        "cuDevicePrimaryCtxRelease": lambda device: retain(-1),
        "cuCtxPushCurrent": lambda context: card.push(),
        "cuCtxPopCurrent": lambda: card.push(-1),
        "cuMemAlloc": lambda size: card.make(bytearray(size)),
        "cuMemHostAlloc": pinned,
        "cuMemcpyHtoDAsync": from_pinned(card.copy_in, 1),
        "cuMemcpyDtoHAsync": from_pinned(card.copy_out, 0),
        "cuStreamCreate": lambda flags: card.make(Stream()),
        "cuStreamSynchronize": synchronise,
        "cuStreamBeginCapture": begin_capture,
        "cuStreamEndCapture": end_capture,
        "cuGraphInstantiate": lambda graph, flags: card.make(card.live[graph]),
        "cuGraphLaunch": launch,
        "cuEventCreate": lambda flags: card.make([]),
        "cuEventRecord": lambda event, stream: card.enqueue(
            stream, lambda: card.live[event].append(time.perf_counter())
        ),
        "cuEventElapsedTime": lambda start, end: 1000 * (card.live[end][-1] - card.live[start][-1]),
    }
    for name in (
        "cuMemFree",
        "cuMemFreeHost",
        "cuStreamDestroy",
        "cuEventDestroy",
        "cuGraphDestroy",
        "cuGraphExecDestroy",
    ):
        functions[name] = card.free

    def as_the_bindings_do(name):
        def call(*arguments):
            inspect.signature(getattr(real, name)).bind(*arguments)
            result = functions[name](*arguments)
            return (result, None) if isinstance(result, real.CUresult) else (real.CUresult.CUDA_SUCCESS, result)

        return call

    enums = {name: getattr(real, name) for name in ("CUdevice_attribute", "CUstreamCaptureMode")}
    return SimpleNamespace(**enums, **{name: as_the_bindings_do(name) for name in functions})
