"""Text in any script as a small picture, set in a font of this machine that has its letters."""

import logging
import subprocess
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

log = logging.getLogger(__name__)

# For a system without fontconfig. Pillow looks for these in the usual folders of Linux, macOS and Windows.
_USUAL_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf")
_NO_LETTER = "\U0010ffff"
_one_at_a_time = threading.Lock()  # a FreeType font is not thread-safe


@lru_cache(maxsize=1024)
def tag(text: str, colour: tuple[int, ...], size: int) -> np.ndarray:
    """Black text on `colour`. It is cached, as setting text takes longer than the rest of a frame's drawing."""
    letters = "".join(sorted({letter for letter in text if not " " <= letter <= "~"}))
    with _one_at_a_time:
        path = _font_with(letters) if letters else None
        if letters and not path:
            text = _in_ascii(text)
        font, margin = _font(path, size), max(1, size // 6)
        picture = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, size + 2 * margin), colour)
        ImageDraw.Draw(picture).text((margin, picture.height / 2), text, fill="black", font=font, anchor="lm")
    return np.asarray(picture)


@lru_cache(maxsize=64)
def _font(path: str | None, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)  # type: ignore[return-value]


@lru_cache(maxsize=4096)
def _font_with(letters: str) -> str | None:
    for path in _candidates(letters):
        with suppress(OSError, ValueError):
            font = _font(path, 12)
            missing = bytes(font.getmask(_NO_LETTER))
            if all(bytes(font.getmask(letter)) != missing for letter in letters):
                return path
    log.warning("No font here can draw %s, so its codes are drawn. Install one: sudo apt install fonts-noto", letters)
    return None


def _candidates(letters: str) -> Iterator[str]:
    wanted = "sans:charset=" + " ".join(f"{ord(letter):x}" for letter in letters)
    with suppress(OSError, subprocess.SubprocessError):
        yield subprocess.run(["fc-match", "-f", "%{file}", wanted], capture_output=True, text=True, check=True).stdout
    yield from _USUAL_FONTS


def _in_ascii(text: str) -> str:
    """Drop accents, and write other letters as their codes, so that two names still differ."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return bare.encode("ascii", "backslashreplace").decode()
