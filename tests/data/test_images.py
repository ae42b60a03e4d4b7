import numpy as np
import pytest
from PIL import Image, ImageOps

from edgedet import EdgedetError
from edgedet.data.images import as_bgr, read_image, read_size
from tests.support import PHOTOS, write


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_size_and_pixels_follow_one_rotation_rule(tmp_path, orientation, suffix):
    path, exif = tmp_path / f"photo.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.open(PHOTOS["cat"]).resize((60, 40)).save(path, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(path))
    assert read_size(path) == upright.size == ((40, 60) if orientation > 4 else (60, 40))
    np.testing.assert_array_equal(read_image(path)[..., ::-1], upright)
    np.testing.assert_array_equal(as_bgr(Image.open(path))[..., ::-1], upright)


def test_every_encoding_of_a_scene_gives_the_same_picture(real_data):
    files = [path for path in (real_data / "odd-images/one-scene").iterdir() if path.suffix != ".json"]
    greys = np.stack([read_image(path) @ [0.114, 0.587, 0.299] for path in files])
    assert len(files) >= 9
    assert np.abs(greys - np.median(greys, axis=0)).mean(axis=(1, 2)).max() < 6


@pytest.mark.parametrize(
    "content", [b"", b"not a picture", PHOTOS["cat"].read_bytes()[:9000]], ids=["empty", "text", "cut"]
)
def test_a_broken_image_is_named(tmp_path, content):
    with pytest.raises(EdgedetError, match=r"broken\.jpg"):
        read_image(write(tmp_path / "broken.jpg", content))


@pytest.mark.parametrize(
    "array", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8), np.zeros(5, np.uint8)]
)
def test_a_wrong_array_is_told_what_is_wanted(array):
    with pytest.raises(EdgedetError, match=r"uint8 with shape \(height, width, 3\)"):
        as_bgr(array)
