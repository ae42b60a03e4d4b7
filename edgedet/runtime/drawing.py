"""Pictures with their detections drawn on."""

import colorsys
import io
import itertools
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgedet.detections import Detections
from edgedet.files import write_whole

_GOLDEN_RATIO = 0.618034


def draw(bgr: np.ndarray, found: Detections) -> Image.Image:
    picture = Image.fromarray(bgr[..., ::-1])
    canvas, size = ImageDraw.Draw(picture), max(11, round(max(picture.size) / 36))
    font, stroke = ImageFont.load_default(size), max(2, size // 6)
    rows = zip(found.xyxy.tolist(), found.scores, found.class_ids, found.labels, strict=True)
    for box, score, class_id, label in reversed(list(rows)):  # the best last, and so on top
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.65, 1))
        text = f"{' '.join(label.split())} {score:.2f}"
        width, height = canvas.textlength(text, font) + 2 * stroke, size + 2 * stroke
        left, top = max(0, min(box[0], picture.width - width)), max(0, box[1] - height)
        canvas.rectangle(box, outline=colour, width=stroke)
        canvas.rectangle((left, top, left + width, top + height), fill=colour)
        canvas.text((left + stroke, top + height / 2), text, fill="black", font=font, anchor="lm")
    return picture


def save_drawn(bgr: np.ndarray, found: Detections, path: Path) -> None:
    jpeg = io.BytesIO()
    draw(bgr, found).save(jpeg, "JPEG", quality=92)
    write_whole(path, jpeg.getvalue())


def unused_name(folder: Path, source: Path) -> Path:
    """SOURCE.jpg, or SOURCE-2.jpg and so on: never an input, a namesake's picture or an earlier run's."""
    names = itertools.chain([source.stem], (f"{source.stem}-{count}" for count in itertools.count(2)))
    return next(path for name in names if not (path := folder / f"{name}.jpg").exists())
