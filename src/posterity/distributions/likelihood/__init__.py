"""The log likelihood of data under a distribution whose parameters are unknown."""
