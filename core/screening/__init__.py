"""From spectra to classes."""
