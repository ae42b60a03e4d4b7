"""Matching class names, however they are spelt."""

import numbers
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgedet.arguments import as_list
from edgedet.errors import EdgedetError


def class_key(name: str) -> str:
    """Classes are matched by name, whatever the letter case, the spacing and the way an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def class_mask(wanted: Any, classes: Sequence[str]) -> np.ndarray:
    """Mark which of `classes` are wanted. Each is a name, several names with commas between them, or a class id."""
    keys, mask = list(map(class_key, classes)), np.zeros(len(classes), bool)
    for each in as_list(wanted):
        if isinstance(each, str):
            for name in [each] if class_key(each) in keys else each.split(","):
                if class_key(name) not in keys:
                    raise EdgedetError(f"The model has no class '{name}'. It has: {', '.join(classes)}.")
                mask |= np.equal(keys, class_key(name))
        elif isinstance(each, numbers.Integral) and not isinstance(each, bool) and 0 <= int(each) < len(classes):
            mask[int(each)] = True
        else:
            raise EdgedetError(f"A class is a name, or an id from 0 to {len(classes) - 1}; not {each!r}.")
    return mask
