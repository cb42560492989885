"""Atomic writes, downloads, and the stored formats of runs and models."""
