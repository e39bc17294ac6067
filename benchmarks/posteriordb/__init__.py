"""Posteriors of posteriordb, written in `po.Model`.

posteriordb (Magnusson et al., https://github.com/stan-dev/posteriordb, BSD 3-Clause) collects the
models, their data and the reference draws. None of its files is kept here: they are read from a
clone. A posterior's name is that of its data, a hyphen, and that of its model.
"""

from benchmarks.posteriordb import hierarchical, nonlinear, regressions, time_series
from benchmarks.posteriordb.database import POSTERIORS

__all__ = ["POSTERIORS", "hierarchical", "nonlinear", "regressions", "time_series"]
