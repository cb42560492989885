"""Ways to run the training step. All but `eager` exist only for speed."""
