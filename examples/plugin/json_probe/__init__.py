"""A titerwatch plug-in for an imaginary probe, whose program prints each spectrum as JSON."""
