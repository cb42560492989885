"""Validated settings and their expansion into keyed jobs. Imports no torch."""
