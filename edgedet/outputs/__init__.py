"""Where detections go: pictures, videos, label files and a window."""
