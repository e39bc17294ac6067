"""Numbers about Variables: exact where possible, then by quadrature, then by Monte Carlo."""

from .averages import corr, mean, prob, std, var
from .convergence import Trace, draws_needed, trace
from .intervals import hdi, hdr, interval, quantile
from .predictive import PredictiveCheck, predictive_check
from .table import Summary, summary

__all__ = [
    "PredictiveCheck",
    "Summary",
    "Trace",
    "corr",
    "draws_needed",
    "hdi",
    "hdr",
    "interval",
    "mean",
    "predictive_check",
    "prob",
    "quantile",
    "std",
    "summary",
    "trace",
    "var",
]
