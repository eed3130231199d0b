"""The offline trainer: data sets, methods and validation."""
