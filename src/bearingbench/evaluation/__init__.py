"""Scores and comparisons: pure functions of logits."""
