import numpy as np
import pytest

from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.registry import reference_runner
from edgedet.export.api import as_onnx
from edgedet.graph import structure
from edgedet.graph.decoding import HEAD_OUTPUTS
from edgedet.inference.resize import read_frames
from edgedet.quantise import int8
from edgedet.quantise.equalising import choose_gains, equalised
from edgedet.sources import locate
from edgedet.spec import INPUT
from tests.quantised import in_int8
from tests.support import PHOTOS

IMAGES = list(PHOTOS.values())


def head_outputs(model):
    runner = reference_runner(model.with_proto(structure.with_outputs(model.proto, HEAD_OUTPUTS)))
    outputs = [runner.execute({INPUT: frame}) for frame in read_frames(IMAGES, model.spec)]
    return np.concatenate([each[name].ravel() for each in outputs for name in HEAD_OUTPUTS])


@pytest.mark.parametrize("name", ["edgedet-n-coco", "dualnet-300-voc"])
def test_gains_leave_the_outputs_as_they_were(name):
    model = as_onnx(locate(name))
    gains = choose_gains(model, list(read_frames(IMAGES, model.spec)))
    assert min(map(np.min, gains.values())) < 0.8
    np.testing.assert_allclose(head_outputs(equalised(model, gains)), head_outputs(model), atol=2e-3)


def test_gains_lower_the_error_of_a_model_with_outsized_channels(monkeypatch):
    model, dialect = as_onnx(locate("edgedet-n-coco")), cpu_dialect(seven_bits=False)

    def error():
        return np.mean((head_outputs(in_int8(model, dialect)) - head_outputs(model)) ** 2)

    with_gains = error()
    monkeypatch.setattr(int8, "choose_gains", lambda *_: {})
    assert with_gains < 0.5 * error()
