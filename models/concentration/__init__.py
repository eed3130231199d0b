"""The concentration trainer."""
