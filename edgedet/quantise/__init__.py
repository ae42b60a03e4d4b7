"""Decides how a model runs in FP16 or INT8, and checks that it stays accurate."""
