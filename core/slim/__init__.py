"""SLIM phase imaging: from camera frames to counted and identified particles."""
