"""Multiplies each convolution before a batch norm by a factor, and makes the norm undo that.

    python models/recipes/scale_weights.py OUT CHECKPOINT FACTOR

The detections stay the same. But a step of training moves larger weights by a smaller share, so this sets how fast the
default recipe's learning rate changes them in a fine-tune.
"""

import sys
from pathlib import Path

from edgedet.checkpoint import Checkpoint

NORM_EPSILON = 1e-5

if __name__ == "__main__":
    checkpoint, factor = Checkpoint.read(Path(sys.argv[2])), float(sys.argv[3])
    tensors = checkpoint.tensors
    for layer in [name.removesuffix(".conv.weight") for name in tensors if name.endswith(".conv.weight")]:
        variance = f"{layer}.norm.running_var"
        tensors[f"{layer}.conv.weight"] *= factor
        tensors[f"{layer}.norm.running_mean"] *= factor
        tensors[variance] = (tensors[variance] + NORM_EPSILON) * factor**2 - NORM_EPSILON
    checkpoint.write(Path(sys.argv[1]))
