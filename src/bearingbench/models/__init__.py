"""Architectures, detectors and their stored form."""
