"""`Detector`, and detections in streams of frames."""
