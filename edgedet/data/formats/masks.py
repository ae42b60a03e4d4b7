"""Unpacks the masks of COCO and Label Studio into lengths of runs: empty pixels, then filled ones, in turn."""

import io

from edgedet.errors import EdgedetError

_CHANNELS = 4


def coco_runs(text: str) -> list[int]:
    """Each number is written in groups of five bits. From the fourth on, it is added to the one two places back."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 64:
            raise EdgedetError("the mask's counts are damaged")
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def label_studio_runs(packed: list[int]) -> list[int]:
    """The bits hold RGBA values, either repeated or listed. A pixel is filled if its alpha is above zero."""
    bits = io.StringIO("".join(f"{byte:08b}" for byte in packed))

    def take(count: int) -> int:
        if len(text := bits.read(count)) < count:
            raise EdgedetError("the brush's mask is cut off")
        return int(text, 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    runs, done = [0], 0
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for span in [length] if repeats else [1] * length:
            filled, pixels = take(value_bits) > 0, (done + span) // _CHANNELS - done // _CHANNELS
            if pixels and filled == len(runs) % 2:
                runs.append(0)
            runs[-1] += pixels
            done += span
    return runs
