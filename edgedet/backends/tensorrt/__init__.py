"""TensorRT: its releases, its INT8 dialect, its builders and its runners."""
