"""The named distributions, one family a file."""

from . import ordered, truncated  # noqa: F401 (they provide methods of Distribution)
from .base import Distribution
from .beta import Beta
from .beta_binomial import BetaBinomial
from .binomial import Bernoulli, Binomial
from .dirichlet import Dirichlet
from .discrete import Categorical, Discrete
from .double_exponential import DoubleExponential
from .exponential import Exponential
from .flat import Flat
from .gamma import Gamma
from .gev import GEV
from .half import HalfCauchy, HalfNormal
from .inverse_gamma import InverseGamma
from .lkj import LKJ
from .logistic import Logistic
from .lognormal import LogNormal
from .mixture import Mixture
from .multinomial import Multinomial
from .multivariate_normal import MultivariateNormal
from .negative_binomial import NegativeBinomial
from .normal import Normal
from .normal_inverse_gamma import NormalInverseGamma
from .ordered_logistic import OrderedLogistic
from .pareto import Pareto
from .poisson import Poisson
from .scipy_family import from_scipy
from .student_t import Cauchy, StudentT
from .triangular import PERT, Triangular
from .uniform import Uniform
from .weibull import Weibull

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
