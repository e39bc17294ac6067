"""Kept until the model imports from `distributions.summands`."""

from ..summands import Likelihood as Likelihood
from ..summands import implied_bounds as implied_bounds
from ..summands import log_likelihood as log_likelihood
from ..summands import log_prior as log_prior
