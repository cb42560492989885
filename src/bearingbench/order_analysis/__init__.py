"""Order analysis: envelope spectra, speed estimation, harmonic features and their scorers."""
