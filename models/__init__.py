"""Recipes, the papers' figures, sample photos and shipped weights."""
