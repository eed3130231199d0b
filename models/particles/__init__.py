"""Training particle models from pure cultures (Goswami et al. 2021)."""
