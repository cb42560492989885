"""Bearing geometry, fault types and signals."""
