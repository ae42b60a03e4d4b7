"""`edgedet fit`: the best detector that meets a time budget, from labels to a checked engine."""
