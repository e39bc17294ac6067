"""The named distributions, with close relatives in one file."""

from . import conditional, restricted  # noqa: F401 (they provide methods of Distribution)
from .base import Distribution
from .beta import Beta
from .binomial import Bernoulli, BetaBinomial, Binomial
from .counts import NegativeBinomial, Poisson
from .dirichlet import Dirichlet, Multinomial
from .discrete import Categorical, Discrete, OrderedLogistic
from .extremes import GEV, Pareto, Weibull
from .gamma import Exponential, Gamma, InverseGamma
from .mixture import Mixture
from .multivariate import LKJ, MultivariateNormal, NormalInverseGamma
from .normal import LogNormal, Normal
from .scipy_family import from_scipy
from .symmetric import Cauchy, DoubleExponential, HalfCauchy, HalfNormal, Logistic, StudentT
from .uniform import PERT, Flat, Triangular, Uniform

__all__ = [
    "GEV",
    "LKJ",
    "PERT",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Dirichlet",
    "Discrete",
    "Distribution",
    "DoubleExponential",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "InverseGamma",
    "LogNormal",
    "Logistic",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalInverseGamma",
    "OrderedLogistic",
    "Pareto",
    "Poisson",
    "StudentT",
    "Triangular",
    "Uniform",
    "Weibull",
    "from_scipy",
]
