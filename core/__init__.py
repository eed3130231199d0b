"""Measurements, results, preprocessing and model files: what every other part shares."""
