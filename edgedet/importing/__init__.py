"""Another tool's ONNX detector, wrapped into edgedet's self-contained form."""
