"""From spectra to concentrations."""
