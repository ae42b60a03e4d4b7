"""A user's first commands, in one process, since each import is slow under emulation. It prints what they gave.

Usage: first_run.py VIDEO [MODEL.onnx TENSORRT_API]. With a model, it also builds and times that on a stand-in GPU.
"""

import io
import json
import sys
from contextlib import redirect_stdout

from edgedet import catalog
from edgedet.backends.onnxruntime.session import int8_is_exact
from edgedet.cli.app import main

CAT = catalog.MODELS_DIR / "photos/cat.jpg"


def run(*arguments):
    try:
        with redirect_stdout(printed := io.StringIO()):
            main([*map(str, arguments), "--json"])
    except SystemExit as stopped:
        assert not stopped.code, printed.getvalue()
    return printed.getvalue()


def on_a_gpu(model, api):
    from edgedet.bench import measure
    from tests.doubles.cuda_driver import make_driver
    from tests.doubles.gpu import Card
    from tests.doubles.tensorrt import make_tensorrt

    card = Card("Orin", "8.7")
    sys.modules.update({"cuda.bindings.driver": make_driver(card), "tensorrt": make_tensorrt(api, "10.3", card)})
    measure.ENERGY_SECONDS, measure.measure_loading = 0, lambda *_: None
    return {
        "built": json.loads(run("build-engine", model, "--fp16", "-o", "m.engine")),
        "timed": json.loads(run("bench", "m.engine", "--runs", 1))["results"][0],
    }


if __name__ == "__main__":
    video, *for_gpu = sys.argv[1:]
    catalog.sample_photos = lambda: [CAT]  # each photo that an engine is checked on takes many seconds here
    sys.modules["torch"] = None  # as on a device
    outcome = {
        "findings": {each["name"]: each for each in json.loads(run("doctor"))["findings"]},
        "photo": run("predict", "edgedet-n-voc", CAT),
        "frames": run("predict", "edgedet-n-voc", video, "--track", "--save", "drawn").splitlines(),
        "int8_is_exact": int8_is_exact(),
    }
    print(json.dumps({**outcome, **(on_a_gpu(*for_gpu) if for_gpu else {})}))
