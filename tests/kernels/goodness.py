"""Goodness-of-fit and independence checks for samplers. Each returns a p-value."""

import numpy as np
from scipy import stats

# The suite makes a few thousand checks, so a right sampler fails one of them for about one seed
# in a thousand. The wrong ones in test_sampler_checks.py fall far below.
ALPHA = 3e-7
LEAST_EXPECTED = 25


class Histogram:
    """Counts draws in 50 central bins, and in tail bins that halve while they stay well filled."""

    def __init__(self, law, draws):
        tails = 0.02 / 2.0 ** np.arange(1, np.log2(0.02 * draws / LEAST_EXPECTED))
        centre = np.linspace(0.02, 0.98, 49)
        edges = np.unique(np.r_[law.ppf(tails), law.ppf(centre), law.isf(tails)])
        if isinstance(law.dist, stats.rv_discrete):
            edges = np.unique(np.r_[edges - 1, edges])
        self.edges, self.law = edges, law
        self.counts = np.zeros(len(edges) + 1, dtype=np.int64)

    def add(self, draws):
        ordered = np.sort(draws, axis=None)
        assert not np.isnan(ordered[-1])
        self.counts += np.diff(np.r_[0, ordered.searchsorted(self.edges, "right"), ordered.size])
        return self

    def p_value(self):
        """Pearson's test of the whole, or the exact test of the worst bin if that is smaller."""
        total = self.counts.sum()
        chances = np.diff(np.r_[0, self.law.cdf(self.edges), 1]).clip(0, 1)
        expected = total * chances
        each = stats.binom(total, chances)
        worst = 2 * np.minimum(each.cdf(self.counts), each.sf(self.counts - 1)).min()
        full = expected >= LEAST_EXPECTED
        pearson = ((self.counts - expected)[full] ** 2 / expected[full]).sum()
        return min(worst * len(chances), stats.chi2.sf(pearson, full.sum()))


def fit(draws, law):
    return Histogram(law, draws.size).add(draws).p_value()


def independence(first, second):
    """Pearson's test on a table of the two samples' quantiles, finer towards the tails."""
    cuts = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98]
    rows, columns = (
        np.quantile(x, cuts, method="lower").searchsorted(x.ravel()) for x in (first, second)
    )
    table = np.bincount(8 * rows + columns, minlength=64).reshape(8, 8)
    return stats.chi2_contingency(table[table.any(axis=1)][:, table.any(axis=0)]).pvalue


def serial_independence(draws):
    """Tests every lag up to 2,048 for correlation of the draws' ranks and of their extremeness."""
    ranks = stats.rankdata(draws) / draws.size - 0.5
    scores = []
    for x in (ranks, ranks**2):
        spectrum = np.fft.rfft((x - x.mean()) / x.std())
        scores.append(np.fft.irfft(abs(spectrum) ** 2)[1:2049] / np.sqrt(draws.size))
    return 2 * stats.norm.sf(np.abs(scores).max()) * np.size(scores)
