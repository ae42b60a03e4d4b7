"""CUDA's driver library over a stand-in card.

Each function is called through C with the prototype in cuda.h, so an address that is passed as an int is cut short.
"""

import ctypes
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from types import SimpleNamespace

from tests.doubles.gpu import Stream

_OUT = POINTER(c_void_p)
_CAPTURE_INVALIDATED, _UNKNOWN = 901, 999


def make_libcuda(card):
    def giving(make):
        return lambda out, *arguments: out.__setitem__(0, make(*arguments))

    def retain(change):
        card.retained += change
        return 1 if change > 0 else None

    def pinned(size, flags):
        memory = ctypes.create_string_buffer(size)
        return card.make(memory, ctypes.addressof(memory))

    def begin_capture(stream, mode):
        assert not card.live[stream].waiting
        card.live[stream].capturing = True

    def end_capture(stream, out):
        captured, card.live[stream].waiting, card.live[stream].capturing = card.live[stream].waiting, [], False
        return out.__setitem__(0, card.make(captured)) if card.can_capture else _CAPTURE_INVALIDATED

    def launch(graph, stream):
        card.graph_launches += 1
        for work in card.live[graph]:
            card.enqueue(stream, work)

    def attribute(number, device):
        return int(card.sm.split(".")[{75: 0, 76: 1}[number]])

    functions = {
        "cuInit": (lambda flags: None, c_uint),
        "cuDeviceGet": (giving(lambda ordinal: 0), POINTER(c_int), c_int),
        "cuDeviceGetAttribute": (giving(attribute), POINTER(c_int), c_int, c_int),
        "cuDevicePrimaryCtxRetain": (giving(lambda device: retain(1)), _OUT, c_int),
        "cuDevicePrimaryCtxRelease": (lambda device: retain(-1), c_int),
        "cuCtxPushCurrent_v2": (lambda context: card.push(), c_void_p),
        "cuCtxPopCurrent_v2": (lambda out: card.push(-1), _OUT),
        "cuMemAlloc_v2": (giving(lambda size: card.make(bytearray(size))), POINTER(c_uint64), c_size_t),
        "cuMemHostAlloc": (giving(pinned), _OUT, c_size_t, c_uint),
        "cuMemcpyHtoDAsync_v2": (card.copy_in, c_uint64, c_void_p, c_size_t, c_void_p),
        "cuMemcpyDtoHAsync_v2": (card.copy_out, c_void_p, c_uint64, c_size_t, c_void_p),
        "cuStreamCreate": (giving(lambda flags: card.make(Stream())), _OUT, c_uint),
        "cuStreamSynchronize": (lambda stream: card.live[stream].finish(), c_void_p),
        "cuStreamBeginCapture_v2": (begin_capture, c_void_p, c_int),
        "cuStreamEndCapture": (end_capture, c_void_p, _OUT),
        "cuGraphInstantiate": (
            giving(lambda graph, *_: card.make(card.live[graph])),
            *(_OUT, c_void_p, _OUT, c_char_p, c_size_t),
        ),
        "cuGraphLaunch": (launch, c_void_p, c_void_p),
    }
    for name in ("cuMemFree_v2", "cuMemFreeHost", "cuStreamDestroy_v2", "cuGraphDestroy", "cuGraphExecDestroy"):
        functions[name] = (card.free, c_void_p)
    return SimpleNamespace(**{name: _as_in_c(*each) for name, each in functions.items()})


def _as_in_c(function, *types):
    def guarded(*arguments):
        try:
            return function(*arguments) or 0
        except Exception:
            traceback.print_exc()
            return _UNKNOWN

    callback = ctypes.CFUNCTYPE(c_int, *types)(guarded)

    def call(*arguments):
        assert len(arguments) == len(types)
        return ctypes.cast(callback, ctypes.CFUNCTYPE(c_int))(*arguments)  # with no prototype, as from CDLL

    return call
