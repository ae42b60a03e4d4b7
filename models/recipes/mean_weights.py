"""Writes the mean, tensor by tensor, of checkpoints that were trained from the same weights.

    python models/recipes/mean_weights.py OUT CHECKPOINT [CHECKPOINT ...]

It is described as the first checkpoint is, but has the input size of the last.
"""

import sys
from pathlib import Path

import numpy as np

from edgedet.checkpoint import Checkpoint

if __name__ == "__main__":
    out, *paths = map(Path, sys.argv[1:])
    checkpoints = list(map(Checkpoint.read, paths))
    means = {
        name: np.asarray(np.mean([each.tensors[name] for each in checkpoints], axis=0), tensor.dtype)
        for name, tensor in checkpoints[0].tensors.items()
    }
    spec = checkpoints[0].spec.replace(input_wh=checkpoints[-1].spec.input_wh)
    Checkpoint(spec, means, str(out)).write(out)
