"""Fitting models on a split and storing the run."""
