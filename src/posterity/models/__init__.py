"""Ready-made models that shrink many groups' rates or effects towards one another."""

from .shrinkage import beta_binomial, gamma_poisson, normal_normal

__all__ = ["beta_binomial", "gamma_poisson", "normal_normal"]
