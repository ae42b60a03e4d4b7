"""Resize, run and NMS; timing them; and comparing two models' results."""
