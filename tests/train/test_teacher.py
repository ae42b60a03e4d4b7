import csv
import signal

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet import EdgedetError
from edgedet.checkpoint import read_tensors
from edgedet.train.augment import Source, augment
from edgedet.train.painting import Tiles, paint
from edgedet.train.recipe import Augmentation
from edgedet.train.run import train
from edgedet.train.teacher_targets import COMPONENTS, STRIDE, open_features, teacher_targets
from tests.support import write, write_squares

SIZE_WH, PATCHES = (320, 288), (20, 16)
TWO_LAYERS = "teacher: {layers: {backbone.19: 1, upward.0: 1}, patches: [8, 6]}"


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """Four images whose colours say which image and where, and features that say the same."""
    columns, rows = PATCHES

    def ramp(height, width, number):
        down, across = (np.indices((height, width)) + 0.5) / np.reshape([height, width], (2, 1, 1))
        return np.dstack([250 * down, 250 * across, np.full_like(down, 10 + 20 * number)])

    features = np.zeros((4, rows, columns, COMPONENTS), np.float16)
    features[..., :3] = [ramp(rows, columns, number) for number in range(4)]
    features.tofile(path := tmp_path_factory.mktemp("teacher") / "features")
    return path, [Source(n, np.uint8(ramp(150, 200, n)), np.zeros((0, 4)), np.zeros(0, int)) for n in range(4)]


@given(seed=st.integers(0, 10**6), indices=st.sampled_from([[2], [3, 0, 2, 1]]))
def test_features_move_with_their_pixels(ramps, seed, indices):
    path, sources = ramps
    picture = augment([sources[i] for i in indices], SIZE_WH, Augmentation(colour=0), np.random.default_rng(seed))
    taught = teacher_targets(open_features(path, PATCHES), Tiles.of([picture]), SIZE_WH)[0, :3].permute(1, 2, 0).numpy()
    seen = paint(picture)[::STRIDE, ::STRIDE]
    # A pixel at an image's edge is blended with the grey beside it, and can take the number of another image.
    is_edge = cv2.morphologyEx(paint(picture)[..., 2], cv2.MORPH_GRADIENT, np.ones((3, 3)))[::STRIDE, ::STRIDE] > 0
    is_border, is_inside = (seen == 114).all(2), np.isin(seen[..., 2], [10, 30, 50, 70]) & ~is_edge
    assert not taught[is_border].any()
    assert np.abs(taught - seen)[is_inside].max() < 25 and np.abs(taught - seen)[is_inside].mean() < 2


@pytest.fixture
def taught(tmp_path):
    data = write_squares(tmp_path / "data", [("train", 4), ("val", 2)])

    def run(name, recipe, **options):
        recipe = write(tmp_path / "recipe.yaml", f"batch_size: 2\nwarmup_steps: 0\nsize: 96x64\n{recipe}")
        return train("edgedet-n-voc", [data], tmp_path / name, recipe=recipe, device="cpu", **options)

    return run


def test_a_taught_run_learns_the_features_and_ships_no_reader(taught, tmp_path):
    # Augmented batches differ from each other by more than ten steps can gain.
    plain = "augmentation: {flip: false, zoom: [1, 1], stretch: 1, colour: 0, mosaic: 0}"
    taught("run", f"{plain}\n{TWO_LAYERS}", epochs=10)
    log = list(csv.DictReader((tmp_path / "run/metrics.csv").open()))
    assert float(log[-1]["teacher_loss"]) < float(log[0]["teacher_loss"]) - 0.2
    assert not [name for name in read_tensors(tmp_path / "run/best.safetensors")[0] if "reader" in name]


def test_a_taught_run_resumes_exactly(taught, tmp_path):
    def press_ctrl_c(progress, line):
        if progress >= 0.5:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)

    recipe = "augmentation: {mixup: 0.5}\n" + TWO_LAYERS
    taught("whole", recipe, epochs=5)
    with pytest.raises(KeyboardInterrupt):
        taught("broken", recipe, epochs=5, on_step=press_ctrl_c)
    taught("broken", recipe, resume=True)
    np.testing.assert_equal(*(read_tensors(tmp_path / run / "resume.safetensors")[0] for run in ("whole", "broken")))


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("teacher: {layers: {backbone.3: 1}}", "backbone.3.*stride 16 or 32"),
        ("teacher: {layers: {nowhere: 1}}", "no such layer"),
        ("freeze: [backbone.14]\nteacher: {layers: {backbone.14: 1}}", "freezes"),
        ("teacher: {model: resnet18, layers: {backbone.14: 1}}", "resnet18.*vit_"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused_before_the_folder_is_used(taught, tmp_path, recipe, cause):
    with pytest.raises(EdgedetError, match=cause):
        taught("run", recipe, epochs=1)
    assert not (tmp_path / "run").exists()
