"""A GPU's rules: memory is not the host's, work waits on its stream, and a context is current in one thread."""

import ctypes
import itertools
import threading


class Stream:
    def __init__(self):
        self.waiting, self.capturing = [], False

    def finish(self):
        while self.waiting:
            self.waiting.pop(0)()


class Card:
    def __init__(self, name="NVIDIA GeForce RTX 3060", sm="8.6"):
        self.name, self.sm = name, sm
        self.live = {}
        """Every handle that has been made and not yet freed."""
        self.made, self.retained, self.graph_launches = 0, 0, 0
        self.can_capture, self.gain, self.no_kernel_for = True, 1.0, ""
        self._handles, self._thread = itertools.count(1 << 40, 0x1000), threading.local()

    @property
    def depth(self):
        return getattr(self._thread, "depth", 0)

    def push(self, change=1):
        assert self.retained and self.depth + change >= 0, "there is no context to push or pop"
        self._thread.depth = self.depth + change

    def require_context(self):
        assert self.depth, "no CUDA context is current in this thread"

    def make(self, thing, handle=None):
        self.require_context()
        handle = handle or next(self._handles)
        self.live[handle], self.made = thing, self.made + 1
        return handle

    def free(self, handle):
        self.require_context()
        del self.live[handle]

    def enqueue(self, stream, work):
        self.require_context()
        self.live[stream].waiting.append(work)

    def copy_in(self, device, host, size, stream):
        assert len(self.live[device]) == size
        self.enqueue(stream, lambda: self.live[device].__setitem__(slice(None), ctypes.string_at(host, size)))

    def copy_out(self, host, device, size, stream):
        assert len(self.live[device]) == size
        self.enqueue(stream, lambda: ctypes.memmove(host, bytes(self.live[device]), size))
