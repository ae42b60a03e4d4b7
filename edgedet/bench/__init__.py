"""Timing and its report."""
