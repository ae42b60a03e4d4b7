"""Reading images. Sizes and pixels are both those of the upright picture, after EXIF rotation."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from edgedet.data.folders import list_files
from edgedet.errors import EdgedetError
from edgedet.files import exists

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .bmp .webp .tif .tiff .gif .ppm .pgm .pnm .avif .heic .heif .hif".split()  # noqa: SIM905
)
MOST_PIXELS = 120_000_000
LARGEST_IMAGE_FILE_MB = 1024

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "AVIF")  # of the rest, EPS would start Ghostscript
_JPEG = ("JPEG", "MPO")
_MOST_JPEG_REDUCTION = 8
_NEARLY_FULL_RANGE = 0.75 * 65_535
_SIDEWAYS = (5, 6, 7, 8)
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # cv2.flip's code for each orientation, after any transposing

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS is the limit here


class ImageFile(NamedTuple):
    """A file's bytes, which can be decoded again after the file has changed or gone."""

    name: object
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "ImageFile":
        with _reading(path):
            if path.stat().st_size > LARGEST_IMAGE_FILE_MB * 2**20:
                raise EdgedetError(f"{path} is over the limit of {LARGEST_IMAGE_FILE_MB} MB for an image.")
            return cls(path, path.read_bytes())


class Reduced(NamedTuple):
    bgr: np.ndarray
    size_wh: tuple[int, int]
    """The size of the whole upright picture, which boxes refer to."""


ImageLike = str | Path | Image.Image | np.ndarray | ImageFile
Fit = tuple[int, int] | Callable[[tuple[int, int]], tuple[int, int]]
"""The size that the network scales a picture to, or a function from the picture's size to that."""


def read_image(path: str | Path) -> np.ndarray:
    """Upright BGR uint8 pixels."""
    return as_bgr(path)


def read_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with suppress(OSError, ValueError, KeyError), io.FileIO(path) as file:  # Pillow, below, says what is wrong
        head = file.read(4096)
        if head.startswith(b"\xff\xd8") and b"Exif" not in head and b"tiff:Orientation" not in head:
            height, width, *_ = simplejpeg.decode_jpeg_header(head)  # 5 times as fast; raises on a longer header
            require_size(path, width, height)
            return width, height
    with _opened(path, path) as picture:
        return _upright_size(picture)


def as_bgr(image: ImageLike) -> np.ndarray:
    """The whole picture as upright BGR uint8 pixels."""
    return _decode(image, None).bgr


def read_reduced(image: ImageLike, fit: Fit) -> Reduced:
    """The picture, halved by averaging for as long as it still covers `fit`.

    Training, scoring and prediction all shrink a picture through this, and then by one bilinear step. A JPEG is
    decoded straight to the smaller size. A picture under twice the size of `fit` comes back whole.
    """
    bgr, size_wh = _decode(image, fit)
    factor = reduction(size_wh, fit)
    while bgr.shape[1] // 2 >= size_wh[0] // factor and bgr.shape[0] // 2 >= size_wh[1] // factor:
        bgr = cv2.resize(bgr, (bgr.shape[1] // 2, bgr.shape[0] // 2))
    return Reduced(bgr, size_wh)


def reduction(size_wh: tuple[int, int], fit: Fit) -> int:
    """The largest power of two that a picture can be shrunk by and still cover `fit`."""
    width, height = fit(size_wh) if callable(fit) else fit
    return 1 << max(1, min(size_wh[0] // width, size_wh[1] // height)).bit_length() - 1


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Spread the range that deeper pixels really use over 0 to 255.

    The range is taken after a 3x3 median. That ignores a dead pixel or row, and keeps a small hot object, which a
    percentile would cut off.
    """
    if pixels.dtype != np.uint16:
        known = np.isfinite(pixels)
        lowest = pixels[known].min() if known.any() else 0
        pixels = np.where(known, pixels, lowest).astype(np.float64)
        pixels = (pixels - np.median(pixels[::4, ::4])).clip(-1e30, 1e30).astype(np.float32)  # keeps the small digits
    usual = cv2.medianBlur(np.ascontiguousarray(pixels), 3)[1:-1, 1:-1]
    if not usual.size or usual.min() == usual.max():
        usual = pixels
    low, high = usual.min(), usual.max()
    if pixels.dtype == np.uint16 and high - low > _NEARLY_FULL_RANGE:  # an ordinary photo stays like its 8-bit copy
        return cv2.convertScaleAbs(pixels, alpha=255 / 65_535)
    gain = 255 / float(high - low) if high > low else 0
    return cv2.convertScaleAbs(pixels.clip(low, high) - low, alpha=gain)


def require_size(name: object, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise EdgedetError(f"{name} is {width}x{height}, over the limit of {MOST_PIXELS:,} pixels. Shrink it.")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def find_images(path: Path) -> list[Path]:
    """The file itself, or every image below a folder."""
    if not exists(path):
        raise EdgedetError(f"{path} does not exist. Give an image or a folder of images.")
    found = list_files([path], is_image, path) if path.is_dir() else [path]
    if not found:
        raise EdgedetError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    return found


def _decode(image: ImageLike, fit: Fit | None) -> Reduced:
    if isinstance(image, str | Path):
        image = ImageFile.read(Path(image))
    if isinstance(image, ImageFile):
        with _opened(io.BytesIO(image.content), image.name) as picture:
            size_wh = _upright_size(picture)
            if picture.format in _JPEG:
                bgr = _jpeg(image, picture, min(reduction(size_wh, fit), _MOST_JPEG_REDUCTION) if fit else 1)
            else:
                if getattr(picture, "is_animated", False):
                    _warn_once(f"{image.name} holds several frames or pages. Only the first is used.")
                bgr = _deep_colour(image, picture) if _is_deep_colour(picture) else _pixels(picture)
            return Reduced(_upright(bgr, picture), size_wh)
    if isinstance(image, Image.Image):
        with _reading("given to edgedet"):
            bgr = _upright(_pixels(image), image)
    elif isinstance(image, np.ndarray):
        bgr = _checked_array(image)
    else:
        raise EdgedetError(f"An image must be a path, a PIL image or a BGR uint8 array, not {type(image).__name__}.")
    return Reduced(bgr, (bgr.shape[1], bgr.shape[0]))


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise EdgedetError(f"{name} is not an image of a kind that edgedet reads, or its header is damaged.") from error
    except Image.DecompressionBombError as error:
        raise EdgedetError(f"{name} is over the limit of {MOST_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise EdgedetError(f"Cannot read the image {name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _opened(file: Path | io.BytesIO, name: object) -> Iterator[Image.Image]:
    with _reading(name):
        try:
            picture = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            import pillow_heif  # slow to import, so only when nothing else fits

            pillow_heif.register_heif_opener()
            picture = Image.open(file, formats=["HEIF"])
        with picture:
            require_size(name, *picture.size)
            yield picture


def _orientation(picture: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. A TIFF's decoder applies its own."""
    if picture.format == "TIFF":
        return 1
    # The base method reads only what the header held. PNG's own would decode every pixel to look behind them.
    return Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _upright_size(picture: Image.Image) -> tuple[int, int]:
    return (picture.height, picture.width) if _orientation(picture) in _SIDEWAYS else picture.size


def _upright(bgr: np.ndarray, picture: Image.Image) -> np.ndarray:
    orientation = _orientation(picture)
    bgr = cv2.transpose(bgr) if orientation in _SIDEWAYS else bgr
    return cv2.flip(bgr, _FLIPS[orientation]) if orientation in _FLIPS else bgr


def _jpeg(file: ImageFile, picture: Image.Image, factor: int) -> np.ndarray:
    """libjpeg-turbo called directly takes 40% less time than through Pillow, and tells of damage."""
    complaint = ""
    if picture.mode != "CMYK":
        width, height = (-(-side // factor) for side in picture.size)
        try:
            return simplejpeg.decode_jpeg(file.content, "BGR", min_width=width, min_height=height)
        except ValueError as error:
            complaint = str(error)
    picture.draft(None, (picture.width // factor, picture.height // factor))
    bgr = _pixels(picture)
    if "Corrupt" in complaint and "extraneous" not in complaint:  # many cameras pad their files, which does no harm
        _warn_once(f"{file.name} is damaged, so part of the picture may be wrong. {complaint}.")
    return bgr


@lru_cache(maxsize=4096)
def _warn_once(message: str) -> None:
    """Training reads a picture in every epoch."""
    log.warning("%s", message)


def _is_deep_colour(picture: Image.Image) -> bool:
    """Whether Pillow would keep only the top 8 bits of each colour."""
    if picture.mode not in ("RGB", "RGBA") or picture.format not in ("PNG", "TIFF", "PPM"):
        return False
    arguments = picture.tile[0].args  # type: ignore[attr-defined]
    return ";16" in str(arguments) or (picture.format == "PPM" and isinstance(arguments, tuple) and arguments[-1] > 255)


def _deep_colour(file: ImageFile, picture: Image.Image) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(file.content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.shape[1::-1] != picture.size:
        raise ValueError("its pixels are cut off or damaged")
    return _checked_array(pixels)


def _pixels(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F")):
        pixels = np.asarray(picture)
        if picture.format == "TIFF" and picture.mode == "I" and picture.getexif().get(339, 1) in (1, (1,)):
            pixels = pixels.view(np.uint32)  # its SampleFormat says unsigned, and Pillow has only signed
        return cv2.cvtColor(to_8_bits(pixels), cv2.COLOR_GRAY2BGR)
    if picture.mode == "P":  # straight to RGB, Pillow warns of its transparency
        picture = picture.convert("RGBA")
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), cv2.COLOR_RGB2BGR)


def _checked_array(array: np.ndarray) -> np.ndarray:
    channels = {2: 1, 3: array.shape[-1] if array.ndim else 0}.get(array.ndim)
    if array.dtype.char not in "BH" or channels not in (1, 3, 4) or not array.size:
        raise EdgedetError(
            f"An image array must be uint8 with shape (height, width, 3) in BGR order, as OpenCV gives; grey, BGRA and "
            f"uint16 work too. This one is {array.dtype} with shape {array.shape}."
        )
    array = array.astype(array.dtype.char, copy=False)  # in this machine's byte order
    if channels == 4:
        array = cv2.cvtColor(array, cv2.COLOR_BGRA2BGR)
    if array.dtype == np.uint16:
        array = to_8_bits(array)
    return cv2.cvtColor(array, cv2.COLOR_GRAY2BGR) if channels == 1 else array
