"""Choices among a mixture's components, and among the rows of stored draws."""

import numpy as np
import pytest
from scipy import stats

import posterity as po
from posterity._kernels.random import samplers
from posterity._kernels.random.stream import key_from
from tests.kernels.goodness import ALPHA, fit


@pytest.mark.parametrize("length", [1, 2, 3, 64, 65, samplers.MAX_CATEGORIES])
def test_categories_follow_their_weights(length):
    weights = np.random.default_rng(1).exponential(size=length) * (np.arange(length) % 3 != 1)
    draws = samplers.categorical(key_from(2), (400, 501), weights.tolist())
    assert weights[draws].all()
    law = stats.rv_discrete(values=(np.arange(length), weights / weights.sum()))
    assert fit(draws, law()) > ALPHA


@pytest.mark.parametrize("length", [0, samplers.MAX_CATEGORIES + 1])
def test_the_number_of_categories_is_limited(length):
    with pytest.raises(ValueError, match="weights"):
        samplers.categorical(key_from(1), (1,), [1.0] * length)


@pytest.mark.parametrize("last", [po.Poisson(40), po.Binomial(90, 0.5)])
def test_mixtures_of_one_family_and_of_several(last):
    mixture = po.Mixture([po.Poisson(2), po.Poisson(15), last], [0.2, 0.5, 0.3])
    counts = np.arange(150)
    law = stats.rv_discrete(values=(counts, mixture.pmf(counts)))
    draws = mixture.sample(200_000, rng=1)
    assert draws.dtype == np.int64
    assert fit(draws, law()) > ALPHA


@pytest.mark.parametrize("length", [1, 2, 9, 3 * samplers.MAX_CATEGORIES])
@pytest.mark.parametrize(("power", "picks"), [(None, 1), (1, 10**5), (8, 10**5), (1, 30)])
def test_rows_follow_their_weights(length, power, picks):
    weights = np.random.default_rng(1).exponential(size=length) ** (power or 0)
    weights /= weights.sum()
    picker = samplers.RowPicker(length, weights if power else None, picks)
    draws = picker.pick(key_from(2), 200_000)
    assert fit(draws, stats.rv_discrete(values=(np.arange(length), weights))()) > ALPHA
