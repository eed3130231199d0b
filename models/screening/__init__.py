"""The trainer of classes, for single spectra and for specimens."""
