import logging

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from edgedet import EdgedetError
from edgedet.data.images import as_bgr, find_images, read_image, read_reduced, read_size
from tests.support import PHOTOS, blank, write


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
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


@pytest.fixture(scope="module")
def cat():
    """It uses the whole range, in patches that a median keeps."""
    bgr = read_image(PHOTOS["cat"])
    bgr[10:20, 10:20], bgr[30:40, 10:20] = 0, 255
    return bgr


@pytest.fixture
def messages(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("edgedet"), "propagate", True)
    caplog.set_level(logging.INFO, "edgedet")
    return caplog


@pytest.mark.parametrize("suffix", ["png", "tiff", "pnm", "array"])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("gain", "offset"), [(4, 0), (8, 29_000), (257, 0)], ids=["10-bit", "centikelvin", "full"])
def test_16_bits_are_scaled_by_the_range_in_use_despite_dead_pixels(tmp_path, cat, suffix, colour, gain, offset):
    expected = cat if colour else cat[..., 1]
    deep = expected.astype(np.uint16) * gain + offset
    deep[0, 0], deep[50, 50], deep[60:62, 60:62], deep[0, 5:] = 65_535, 0, 65_535, 0
    bgr = as_bgr(deep if suffix == "array" else write(tmp_path / f"deep.{suffix}", deep))
    np.testing.assert_array_equal(bgr[70:], np.broadcast_to(np.atleast_3d(expected), bgr.shape)[70:])


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("int32", 3, -100), ("int32", 1, 2e9), ("uint32", 2**24, 0), ("int16", 9, -999), ("float32", 0.1, -5)],
)
def test_signed_32_bit_and_float_pictures_keep_their_greys(tmp_path, cat, dtype, gain, offset):
    deep = (cat[..., 1].astype(float) * gain + offset).astype(dtype)
    deep[0, 0] = np.nan if dtype == "float32" else 0
    np.testing.assert_array_equal(read_image(write(tmp_path / "deep.tiff", deep))[1:, :, 0], cat[1:, :, 1])


def test_a_16_bit_photo_that_fills_most_of_the_range_equals_its_8_bit_copy(cat):
    photo = cat.clip(10, 240)
    np.testing.assert_array_equal(as_bgr(photo.astype(np.uint16) * 257), photo)


def test_a_small_hot_object_keeps_its_contrast():
    scene = np.full((512, 640), 29_000, np.uint16)
    scene[100:104, 100:104], scene[200:300] = 31_000, 30_000
    assert as_bgr(scene)[[0, 250, 101], 101, 0].tolist() == [0, 128, 255]
    assert not as_bgr(np.full((2, 2, 1), 7, ">u2")).any()


@pytest.mark.parametrize("suffix", ["HEIC", "avif", "jfif"])
def test_phone_and_web_formats_are_found_and_read(tmp_path, suffix):
    import pillow_heif

    pillow_heif.register_heif_opener()
    small, exif = Image.open(PHOTOS["cat"]).resize((96, 64)), Image.Exif()
    exif[0x0112] = 6
    small.save(tmp_path / f"cat.{suffix}", exif=exif.tobytes(), quality=90)
    (path,) = find_images(tmp_path)
    assert read_size(path) == (64, 96)
    assert np.abs(read_image(path)[..., ::-1] - np.rot90(np.array(small, int), -1)).mean() < 4
    with pytest.raises(EdgedetError, match="cut"):
        read_image(write(tmp_path / f"cut.{suffix}", path.read_bytes()[:-400]))


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(("fit", "factor"), [((400, 400), 1), ((160, 160), 4), ((80, 60), 8), ((20, 20), 32)])
def test_a_file_and_its_array_are_reduced_alike(tmp_path, orientation, fit, factor):
    path, exif = tmp_path / "large.jpg", Image.Exif()
    exif[0x0112] = orientation
    Image.open(PHOTOS["cat"]).resize((1024, 768)).save(path, exif=exif, quality=95)
    from_file, from_array = read_reduced(path, fit), read_reduced(read_image(path), lambda _: fit)
    assert from_file.size_wh == from_array.size_wh == read_size(path)
    assert from_file.bgr.shape[1::-1] == tuple(side // factor for side in read_size(path))
    assert cv2.absdiff(from_file.bgr, from_array.bgr).mean() < 1.5


def test_fine_stripes_become_grey_and_not_noise():
    stripes = np.tile(np.uint8([0, 255]), (1000, 648))
    assert np.ptp(read_reduced(stripes, (100, 100)).bgr) == 0


def test_a_jpeg_that_is_damaged_inside_is_named(tmp_path, messages):
    content = PHOTOS["cat"].read_bytes()
    read_image(write(tmp_path / "holed.jpg", content[:5000] + content[9000:]))
    assert "holed.jpg is damaged" in messages.text


@pytest.mark.parametrize("suffix", ["gif", "tiff", "png", "webp"])
def test_frames_after_the_first_are_reported(tmp_path, messages, suffix):
    first, second = (Image.new("RGB", (9, 9), colour) for colour in ("white", "black"))
    first.save(tmp_path / f"pages.{suffix}", save_all=True, append_images=[second])
    assert read_image(tmp_path / f"pages.{suffix}").min() > 250 and "Only the first is used" in messages.text


def test_a_walk_follows_links_once_and_counts_what_it_skips(tmp_path, messages):
    for name in ("in/a.jpg", "elsewhere/b.png", "in/.trash/c.jpg"):
        write(tmp_path / name, blank())
    for name in ("d.CR2", "e.cr2"):
        write(tmp_path / "in" / name, "raw")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert find_images(tmp_path / "in") == [tmp_path / "in/a.jpg", tmp_path / "in/linked/b.png"]
    assert "4 skipped: 2 .cr2, 1 hidden, 1 linked twice" in messages.text
