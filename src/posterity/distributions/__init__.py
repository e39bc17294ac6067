"""The named distributions, one family a file."""

from .base import Distribution
from .beta import Beta
from .beta_binomial import BetaBinomial
from .binomial import Binomial
from .dirichlet import Dirichlet
from .exponential import Exponential
from .gamma import Gamma
from .inverse_gamma import InverseGamma
from .lognormal import LogNormal
from .mixture import Mixture
from .multivariate_normal import MultivariateNormal
from .negative_binomial import NegativeBinomial
from .normal import Normal
from .normal_inverse_gamma import NormalInverseGamma
from .poisson import Poisson
from .student_t import StudentT
from .uniform import Uniform
from .weibull import Weibull

__all__ = [
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Gamma",
    "InverseGamma",
    "LogNormal",
    "Mixture",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalInverseGamma",
    "Poisson",
    "StudentT",
    "Uniform",
    "Weibull",
]
