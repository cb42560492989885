"""The Case Western Reserve University dataset."""
