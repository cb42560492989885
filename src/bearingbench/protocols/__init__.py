"""Splits and their audit: pure functions of the signal table, which never see a sample."""
