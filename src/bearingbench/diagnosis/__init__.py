"""Diagnosis of a user's own recordings."""
