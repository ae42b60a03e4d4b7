import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from torchvision.ops import batched_nms

from edgedet import Detector, EdgedetError
from edgedet.backends.base import Candidates
from edgedet.data.images import is_image, read_image, to_8_bits
from edgedet.inference.nms import suppress
from tests.support import PHOTOS, SHIPPED, small_spec, write


@pytest.fixture(scope="module")
def detect():
    with Detector(SHIPPED) as detector:
        yield detector


@pytest.mark.parametrize(("photo", "label"), [("cat", "cat"), ("astronaut", "person"), ("cameraman", "person")])
def test_it_finds_real_objects(detect, photo, label):
    found = detect(PHOTOS[photo])
    assert found.labels[0] == label
    assert found.scores.min() >= 0.25


def test_a_path_a_picture_and_an_array_give_the_same(detect):
    path = PHOTOS["cat"]
    bgr = cv2.imread(str(path))
    for image in (str(path), Image.open(path), bgr, np.dstack([bgr, bgr[..., 0]]), np.asfortranarray(bgr)):
        np.testing.assert_allclose(detect(image).xyxy, detect(path).xyxy, atol=0.5)


def test_boxes_are_in_the_source_images_pixels(detect):
    bgr = cv2.imread(str(PHOTOS["cameraman"]))
    stretched = detect(cv2.resize(bgr, None, fx=3, fy=2, interpolation=cv2.INTER_CUBIC))
    np.testing.assert_allclose(stretched.xyxy[0] / [3, 2, 3, 2], detect(bgr).xyxy[0], atol=15)


def test_a_closed_detector_says_so(shipped_onnx):
    with Detector(shipped_onnx) as detector:
        pass
    with pytest.raises(EdgedetError, match="closed"):
        detector(PHOTOS["cat"])


@given(st.integers(0, 10**6), st.floats(0.2, 0.8))
def test_nms_matches_torchvision(seed, iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 50, (60, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(5, 45, (60, 2))]).astype(np.float32)
    candidates = Candidates(
        xyxy, np.sort(rng.random(60, np.float32))[::-1].copy(), rng.integers(2, size=60, dtype=np.int32)
    )
    kept = batched_nms(*map(torch.from_numpy, candidates), iou).numpy()
    kept = kept[candidates.scores[kept] >= 0.3]
    np.testing.assert_allclose(
        suppress(candidates, small_spec(), (192, 48), 0.3, iou).xyxy, xyxy[kept] * [2, 0.5, 2, 0.5], rtol=1e-5
    )


def test_nan_is_an_error_and_not_an_empty_result():
    candidates = Candidates(np.ones((1, 4), np.float32), np.full(1, np.nan, np.float32), np.zeros(1, np.int32))
    with pytest.raises(EdgedetError, match="NaN"):
        suppress(candidates, small_spec(), (10, 10), 0.25, 0.5)


def test_every_odd_image_reaches_the_network_as_the_plain_upright_picture(detect, real_data, tmp_path):
    files = [path for path in (real_data / "odd-images").glob("*/*") if is_image(path)]
    assert len(files) >= 27
    for path in files:
        with Image.open(path) as picture:
            upright = ImageOps.exif_transpose(picture)
        levels = np.asarray(upright)
        plain = Image.fromarray(to_8_bits(levels)) if levels.itemsize > 1 else upright
        copy, expected = (
            write(tmp_path / "写真 é.jpg", path.read_bytes()),
            np.asarray(plain.convert("RGBA"))[..., 2::-1],
        )
        np.testing.assert_array_equal(read_image(copy), expected, str(path))
        # A large JPEG is decoded straight to a smaller size, which rounds a little differently.
        (pixels, size), (wanted, wanted_size) = map(detect.pipeline.load, (copy, expected))
        assert size == wanted_size and cv2.absdiff(pixels, cv2.resize(wanted, pixels.shape[1::-1])).mean() < 3, path
