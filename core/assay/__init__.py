"""Assays: samples read off their own plate's standards, by an extinction coefficient, or by endpoint dilution."""
