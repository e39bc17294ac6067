"""Fits by segment, against closed forms and against each segment's own model."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import special, stats

import posterity as po
from posterity.inference import segments

RNG = np.random.default_rng(5)
LABELS = RNG.permutation(np.repeat(["c", "a", "d", "b"], [9, 14, 1, 30]))
X, OTHER = RNG.normal(size=(2, len(LABELS)))
TIMES = RNG.weibull(1.5, len(LABELS)) * 3
FLAT, NORMAL, POSITIVE = po.Flat(), po.Normal(0, 2), po.LogNormal(0, 1)


@pytest.fixture(params=["kept", "fitted again"])
def either_memory(request, monkeypatch):
    if request.param != "kept":
        monkeypatch.setattr(segments, "MOST_KEPT", 0)


def assert_within(estimate, truth, errors=1.0):
    assert estimate.shape == np.shape(truth)
    assert np.all(np.abs(estimate.value - truth) <= errors * estimate.error + 1e-12)


def rates(**options):
    """Exponential lifetimes, whose rates have gamma posteriors."""
    model = po.Model({"rate": po.Gamma(2, rate=1)}, lambda rate: po.Exponential(rate=rate), TIMES)
    groups = pd.Series(TIMES).groupby(LABELS)
    shape, rate = 2 + groups.size().to_numpy(), 1 + groups.sum().to_numpy()
    return po.fit(model, by=LABELS, **options), shape, rate


def test_every_summary_agrees_with_the_closed_form(either_memory):
    fit, shape, rate = rates()
    x, truth = fit["rate"], stats.gamma(shape, scale=1 / rate)
    assert (x.shape, fit.labels.tolist(), fit.method) == ((4,), list("abcd"), "quadrature")
    evidence = special.gammaln(shape) - shape * np.log(rate)
    times = np.array([[1.0], [4.0]])
    for found, expected in [
        (fit.log_evidence, evidence),
        (po.mean(x), truth.mean()),
        (po.std(x), truth.std()),
        (po.var(x), truth.var()),
        (po.mean(x.loc["c"]), truth.mean()[2]),
        (po.mean(1 / x), rate / (shape - 1)),
        (po.mean(np.exp(-times * x)), (rate / (rate + times)) ** shape),
        (po.prob(x > 0.4), truth.sf(0.4)),
        (po.interval(x), np.transpose(truth.interval(0.95))),
        (po.interval(x[::-1], 0.5), np.transpose(truth.interval(0.5))[::-1]),
        (po.quantile(x, 0.5), truth.median()),
        (po.prob(x.loc["a"] > x.loc["b"]), stats.beta(*shape[:2]).sf(rate[0] / rate[:2].sum())),
    ]:
        assert found.method == "quadrature"
        assert_within(found, expected)
    exact = po.Gamma(shape, rate=rate)
    assert_within(po.hdi(x), po.hdi(exact).value)
    assert_within(po.hdr(x[1]), po.hdr(exact[1]).value)
    assert_within(po.compare(x).prob_best, po.compare(exact).prob_best.value)
    assert_within(po.mean(x.sum(), rng=1), truth.mean().sum(), 4)
    assert_within(po.prob(po.Exponential(rate=x) > 2, rng=1), (rate / (rate + 2)) ** shape, 4)
    above = truth.mean() * stats.gamma(shape + 1, scale=1 / rate).sf(0.3) / truth.sf(0.3)
    assert_within(po.mean(x, given=x > 0.3, rng=1), above, 4)


def test_a_segment_is_one_quantity(either_memory):
    fit = rates()[0]
    x = fit["rate"]
    assert not (x - x).sample(3, rng=1).any()
    assert not (x.loc["b"] - fit.segment("b")["rate"]).sample(3, rng=1).any()
    assert po.std(x[0] - po.stack([x[0], x[1]]).sum() + x[1], rng=1).value < 1e-12
    assert abs(np.corrcoef(x.sample(4000, rng=1).T) - np.eye(4)).max() < 0.07
    assert_within(po.var(x - x.independent_copy(), rng=1), 2 * po.var(x).value, 4)
    assert po.mean(2 * x[[1, 1]]).shape == (2,)
    noise = po.Normal(x, 1)
    assert po.std(noise - np.cumsum(noise), rng=1).value[0] == 0


def outcomes(rows):
    return (X + OTHER > 0)[rows]


MODELS = {
    "censored": lambda rows: po.Model(
        {"k": POSITIVE, "s": POSITIVE},
        lambda k, s: po.Weibull(k, scale=s),
        po.Censored(np.minimum(TIMES, 3)[rows], np.where(TIMES < 3, TIMES, np.inf)[rows]),
    ),
    "covariates": lambda rows: po.Model(
        {"a": NORMAL, "b": NORMAL},
        lambda a, b, x: po.Bernoulli(special.expit(a + b * x)),
        outcomes(rows),
        {"x": X[rows]},
    ),
    "an array in a closure, and a vector": lambda rows: po.Model(
        {"b": NORMAL.iid(["x", "other"])},
        lambda b: po.Normal(np.c_[X, OTHER][rows] @ b, 1),
        TIMES[rows],
    ),
    "bounds that the data set": lambda rows: po.Model(
        {"top": POSITIVE}, lambda top: po.Uniform(0, top), TIMES[rows]
    ),
    "vector parameters of a row": lambda rows: po.Model(
        {"b": NORMAL},
        lambda b: po.OrderedLogistic(b * X[rows], [-1, 0, 1]),
        np.minimum(TIMES, 3).astype(int)[rows],
    ),
    "a mixture": lambda rows: po.Model(
        {"m": NORMAL},
        lambda m: po.Mixture([po.Normal(m * X[rows], 1), po.Normal(0, 5)], [0.8, 0.2]),
        TIMES[rows],
    ),
    "two sets and a factor": lambda rows: po.Model(
        {"m": NORMAL},
        lambda m: {"y": po.Normal(m, [1, 2]), "f": po.Factor(-((m - OTHER[rows]) ** 2))},
        {"y": np.c_[X, TIMES][rows]},
    ),
    "a discrete parameter": lambda rows: po.Model(
        {"n": po.Discrete(np.arange(1, 30)), "p": po.Beta(20, 20)},
        lambda n, p: po.Binomial(n, p),
        np.minimum(TIMES, 9).astype(int)[rows],
    ),
    "four parameters": lambda rows: po.Model(
        {"a": NORMAL, "b": NORMAL.iid(2), "sd": po.LogNormal(0, 0.2)},
        lambda a, b, sd, x: po.Normal(a + (x * b).sum(axis=-1), sd),
        TIMES[rows],
        {"x": np.c_[X, OTHER][rows]},
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_each_segment_is_its_own_model(kind):
    fit = po.fit(MODELS[kind](slice(None)), by=LABELS, rng=1)
    for number, label in enumerate(fit.labels):
        own = po.fit(MODELS[kind](label == LABELS), rng=2)
        pairs = [(fit.log_evidence[number], own.log_evidence)]
        for name in fit.names:
            pairs.append((po.mean(fit[name])[number], po.mean(own[name])))
            pairs.append((po.std(2 * fit[name].loc[label]), po.std(2 * own[name])))
        for ours, theirs in pairs:
            assert np.all(abs(ours.value - theirs.value) <= 4 * (ours.error + theirs.error) + 1e-12)


def test_a_segment_that_cannot_be_fitted_costs_the_others_nothing(either_memory):
    model = po.Model({"m": FLAT, "sd": po.Flat(0)}, lambda m, sd: po.Normal(m, sd), X)
    with pytest.warns(po.ComputationWarning, match="segment 'd'.*improper") as given:
        fit = po.fit(model, by=LABELS)
    assert len(given) == 1
    assert list(fit.failures) == ["d"]
    m, means = fit["m"], pd.Series(X).groupby(LABELS).mean().to_numpy()
    for found in (po.mean(m), po.mean(m + 0), po.quantile(m, 0.5), po.hdi(m)):
        assert np.isnan(found.value[3]).all()
        np.testing.assert_allclose(found.value[:3].reshape(3, -1).mean(1), means[:3], atol=1e-5)
    best = po.compare(m).prob_best.value
    assert np.isnan(best[3])
    assert best[:3].sum() == pytest.approx(1)
    assert np.isnan(m.sample(5, rng=1)).tolist() == [[False, False, False, True]] * 5
    assert np.isnan(fit.log_evidence.value).tolist() == [False, False, False, True]
    for ask in (lambda: po.mean(m.loc["d"]), lambda: po.mean(m.max()), lambda: fit.segment("d")):
        with pytest.raises(po.ComputationError, match="segment 'd' could not be fitted"):
            ask()
    assert "segment 'd'" in repr(fit)


def test_the_probabilities_of_a_discrete_parameter():
    counts, trials = np.minimum(TIMES, 9).astype(int), np.arange(1, 30)
    model = po.Model({"n": po.Discrete(trials), "m": NORMAL}, lambda n: po.Binomial(n, 0.5), counts)
    masses = stats.binom.pmf(counts[:, None], trials, 0.5)
    masses = np.array([masses[label == LABELS].prod(axis=0) for label in "abcd"])
    n = po.fit(model, by=LABELS)["n"]
    assert_within(po.prob(n > 8), masses[:, 8:].sum(axis=1) / masses.sum(axis=1))
    assert_within(po.prob(n == 8), masses[:, 7] / masses.sum(axis=1))


def test_one_labelled_table():
    fit = po.fit(MODELS["an array in a closure, and a vector"](slice(None)), by=pd.Series(LABELS))
    assert fit.summary().names[:3] == ("b[a, x]", "b[a, other]", "b[b, x]")
    assert "b[d, other]" in repr(fit)
    assert "b[d, other]" in fit._repr_html_()
    assert po.mean(fit["b"].loc["b", "other"]).value == fit.summary()["mean"].value[3]


def bits(fit):
    return fit.summary().to_pandas().to_numpy().tolist(), po.var(fit["a"]).value.tolist()


def test_the_same_bits_anywhere(monkeypatch, capsys):
    model = MODELS["four parameters"](LABELS != "d")
    options = {"by": LABELS[LABELS != "d"], "rng": 3}
    expected = bits(po.fit(model, workers=1, **options))
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        assert bits(po.fit(model, executor=client.get_executor(), **options)) == expected
    monkeypatch.setattr(segments, "MOST_KEPT", 0)
    fit = po.fit(model, workers=2, progress=True, **options)
    assert "3/3" in capsys.readouterr().err
    assert bits(pickle.loads(pickle.dumps(fit))) == bits(fit) == expected


def test_a_task_carries_only_its_own_rows():
    class Measuring(ThreadPoolExecutor):
        def submit(self, *call):
            sizes.append(len(pickle.dumps(call)))
            return super().submit(*call)

    sizes, x = [], np.linspace(-1, 1, 64_000)
    model = po.Model({"b": NORMAL}, lambda b, x: po.Normal(b * x, 1), pd.Series(x), {"x": x})
    with Measuring(1) as pool:
        po.fit(model, by=np.arange(len(x)) % 32, executor=pool)
    assert max(sizes) < x.nbytes / 4


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        (LABELS[1:], ValueError, "by has 53 labels, but data has shape"),
        ("part", TypeError, "one column"),
        (np.c_[LABELS, LABELS], TypeError, "one column"),
        (np.where(X > 0, 1, np.nan), ValueError, "missing"),
        (pd.Series(LABELS, dtype="string").where(X > 0), ValueError, "missing"),
        (pd.Series(LABELS)[::-1], ValueError, "different orders"),
    ],
)
def test_bad_labels(by, error, message):
    model = po.Model({"m": NORMAL}, lambda m: po.Normal(m, 1), pd.Series(X))
    with pytest.raises(error, match=message):
        po.fit(model, by=by)


def test_what_needs_rows_or_one_posterior_says_so():
    with pytest.raises(TypeError, match="rows of data"):
        po.fit(po.Model.from_log_density(lambda x: -x * x, {"x": (None, None)}), by=[1])
    with pytest.raises(TypeError, match=r"fit\.segment"):
        rates()[0].predictive()


def test_segments_that_are_fitted_together_have_the_bits_of_their_own_fits():
    sizes = np.resize([20, 3, 1, 50], 200)
    times = 100 * np.random.default_rng(0).weibull(1.5, sizes.sum())
    priors = {"k": POSITIVE, "s": po.LogNormal(4, 2)}
    model = po.Model(priors, lambda k, s: po.Weibull(k, scale=s), times)
    fit = po.fit(model, by=np.arange(200).repeat(sizes), workers=2)
    medians = po.quantile(fit["k"], 0.5).value
    for label in range(8):
        own = fit.segment(label)
        assert own.log_evidence.value == fit.log_evidence.value[label]
        assert own.summary()["50%"].value[0] == medians[label]


def test_a_segment_predicts_at_new_covariates():
    x, y = np.array([1.0, 2, 1, 2]), [2, 4, -1, -2]
    model = po.Model({"b": po.Flat()}, lambda b, x: po.Normal(b * x, 1), y, {"x": x})
    predicted = po.fit(model, by=list("aabb")).segment("b").predictive(x=[3, 5, 7])
    np.testing.assert_allclose(po.mean(predicted).value, [-3, -5, -7])
