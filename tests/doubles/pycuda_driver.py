"""pycuda's driver module over a stand-in card."""

from types import SimpleNamespace

import numpy as np

from tests.doubles.gpu import Stream


def make_pycuda(card):
    def retain():
        card.retained += 1
        return SimpleNamespace(push=card.push)

    def stream():
        handle = card.make(Stream())
        return SimpleNamespace(handle=handle, synchronize=card.live[handle].finish)

    return SimpleNamespace(
        init=lambda: None,
        Device=lambda ordinal: SimpleNamespace(
            retain_primary_context=retain, compute_capability=lambda: tuple(map(int, card.sm.split(".")))
        ),
        Context=SimpleNamespace(pop=lambda: card.push(-1)),
        Stream=stream,
        pagelocked_zeros=np.zeros,
        mem_alloc=lambda size: card.make(bytearray(size)),
        memcpy_htod_async=lambda device, host, on: card.copy_in(device, host.ctypes.data, host.nbytes, on.handle),
        memcpy_dtoh_async=lambda host, device, on: card.copy_out(host.ctypes.data, device, host.nbytes, on.handle),
    )
