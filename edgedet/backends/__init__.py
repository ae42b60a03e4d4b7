"""The libraries that run a model. Each backend lowers a graph to its own dialect, builds it and runs it."""
