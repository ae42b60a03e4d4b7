"""Reading images. Sizes and pixels are both those of the upright picture, after EXIF rotation."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from edgedet.errors import EdgedetError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm"})
MOST_PIXELS = 120_000_000
ImageLike = str | Path | Image.Image | np.ndarray

_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM")  # of the rest, EPS would start Ghostscript
_SIDEWAYS = (5, 6, 7, 8)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS is the limit here


def read_image(path: Path) -> np.ndarray:
    """Upright BGR uint8 pixels."""
    with _opened(path) as picture:
        return _pixels(picture)


def read_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with _opened(path) as picture:
        # Pillow turns a TIFF itself, and reports the turned size.
        sideways = _orientation(picture) in _SIDEWAYS and picture.format != "TIFF"
        return (picture.height, picture.width) if sideways else picture.size


def as_bgr(image: ImageLike) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return _checked_array(image)
    if isinstance(image, Image.Image):
        return _pixels(image)
    if isinstance(image, str | Path):
        return read_image(Path(image))
    raise EdgedetError(f"An image must be a path, a PIL image or a BGR uint8 array, not {type(image).__name__}.")


def require_size(name: object, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise EdgedetError(f"{name} is {width}x{height}, over the limit of {MOST_PIXELS:,} pixels. Shrink it.")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def find_images(path: Path) -> list[Path]:
    """The file itself, or every image below a folder."""
    if not path.exists():
        raise EdgedetError(f"{path} does not exist. Give an image or a folder of images.")
    found = sorted(filter(is_image, path.rglob("*"))) if path.is_dir() else [path]
    if not found:
        raise EdgedetError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            require_size(path, *picture.size)
            if picture.mode == "F":
                raise EdgedetError(f"{path} holds floats, whose range is unknown. Save it with 8 or 16 bits.")
            yield picture
    except UnidentifiedImageError as error:
        raise EdgedetError(f"{path} is not an image, or its header is damaged.") from error
    except Image.DecompressionBombError as error:
        raise EdgedetError(f"{path} is over the limit of {MOST_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise EdgedetError(f"Cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from error


def _orientation(picture: Image.Image) -> int:
    # The base method reads only what the header held. PNG's own would decode every pixel to look behind them.
    return Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _pixels(picture: Image.Image) -> np.ndarray:
    turn = None if picture.format == "TIFF" else _TURN_UPRIGHT.get(_orientation(picture))
    if turn is not None:
        picture = picture.transpose(turn)
    if picture.mode == "P":  # straight to RGB, Pillow warns of its transparency
        picture = picture.convert("RGBA")
    if picture.mode.startswith("I"):  # convert() would clip 16-bit grey to white instead of scaling it
        return cv2.cvtColor((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), cv2.COLOR_RGB2BGR)


def _checked_array(array: np.ndarray) -> np.ndarray:
    channels = {2: 1, 3: array.shape[-1] if array.ndim else 0}.get(array.ndim)
    if array.dtype != np.uint8 or channels not in (1, 3, 4) or not array.size:
        raise EdgedetError(
            f"An image array must be uint8 with shape (height, width, 3) in BGR order, as OpenCV gives; grey and BGRA "
            f"work too. This one is {array.dtype} with shape {array.shape}."
        )
    return array if channels == 3 else cv2.cvtColor(array, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
