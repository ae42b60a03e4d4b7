"""A JetPack 4 board's python3, as a program: it runs a script that can import TensorRT 8.2."""

import runpy
import sys

from tests.doubles.gpu import Card
from tests.doubles.tensorrt import make_tensorrt

if __name__ == "__main__":
    api, script = sys.argv[1:]
    sys.modules["tensorrt"] = make_tensorrt(api, "8.2", Card("Jetson", "5.3"))
    runpy.run_path(script, run_name="__main__")
