"""Models: priors, a likelihood and data, and the Problem that they pose to a method."""
