"""From a fitted model to a verified ONNX file."""
