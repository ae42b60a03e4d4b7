"""Frames from images, videos, cameras and pipelines."""
