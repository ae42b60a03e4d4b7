"""INT8 graphs for tests that need one, and not a check of its accuracy."""

from edgedet.inference.resize import read_frames
from edgedet.quantise.int8 import calibrate
from tests.support import PHOTOS


def in_int8(model, dialect, rule="extremes", photos=None):
    frames = list(read_frames(photos or PHOTOS.values(), model.spec))
    return calibrate(model, frames, dialect)[rule].plan(model, dialect).graph
