"""ONNX Runtime: on any CPU, on a GPU, and as the reference that other backends are checked against."""
