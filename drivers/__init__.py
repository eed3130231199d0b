"""What touches instruments: file formats, sources and simulators."""
