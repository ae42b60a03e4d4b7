"""A Jetson's python3, as a program. It has TensorRT and CUDA's driver, and neither edgedet nor pycuda."""

import ctypes
import runpy
import sys
from pathlib import Path

from tests.doubles.gpu import Card
from tests.doubles.libcuda import make_libcuda
from tests.doubles.tensorrt import make_tensorrt


class LackingALibrary:
    """What importing TensorRT does on many a JetPack 6 board."""

    @staticmethod
    def find_spec(name, *_):
        if name == "tensorrt":
            raise ImportError("libnvdla_compiler.so: cannot open shared object file: No such file or directory")


def main(api, release, sm, *command):
    card, load = Card("Jetson", sm), ctypes.CDLL
    if api:
        sys.modules["tensorrt"] = make_tensorrt(api, release, card)
    else:
        sys.meta_path.insert(0, LackingALibrary)
    ctypes.CDLL = lambda name, *rest: make_libcuda(card) if name == "libcuda.so.1" else load(name, *rest)
    sys.path[:] = [each for each in sys.path if each != str(Path(__file__).parents[2])]
    if command[0] == "-c":
        exec(command[1])
    else:
        sys.argv = list(command)
        runpy.run_path(command[0], run_name="__main__")
    assert (card.depth, card.retained, card.live) == (0, 0, {})


if __name__ == "__main__":
    main(*sys.argv[1:])
