import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import posterity as po

COV = np.array([[4, 1.5], [1.5, 1]])
NORMAL = po.Model.from_log_density(
    lambda a, b: (
        stats.multivariate_normal([1, 2], COV).logpdf(np.stack([a, b], -1)).reshape(np.shape(a))
    ),
    {"a": (-np.inf, np.inf), "b": (-np.inf, np.inf)},
    vectorized=True,
)


def span(collection):
    x = np.concatenate([path.vertices[:, 0] for path in collection.get_paths()])
    return x.min(), x.max()


def test_a_density_is_its_curve_with_the_interval_shaded():
    given = plt.subplots()[1]
    ax = po.plot.density(prior=po.Beta(1, 1), posterior=po.Beta(14, 4), prob=0.9, ax=given)
    assert ax is given
    x, y = ax.lines[1].get_data()
    assert_allclose(y, stats.beta(14, 4).pdf(x), atol=1e-12)
    assert_allclose(span(ax.collections[0]), stats.beta(14, 4).interval(0.9))
    assert ax.get_legend_handles_labels()[1] == ["prior", "posterior", "90% interval"]


def test_a_region_is_shaded_piece_by_piece():
    twins = po.Mixture([po.Normal(-5, 1), po.Normal(5, 1)], [0.5, 0.5])
    ax = po.plot.density(twins, prob=0.5, region="hdr")
    assert_allclose(
        [span(piece) for piece in ax.collections], np.array([[-5], [5]]) + stats.norm.interval(0.5)
    )


@pytest.mark.parametrize(
    "x", [po.StudentT(1), po.StudentT(1).sample(10_000, rng=0)], ids=["law", "draws"]
)
def test_heavy_tails_do_not_set_the_limits(x):
    ax = po.plot.density(x)
    assert 4 < ax.get_xlim()[1] < 20
    assert_allclose(ax.lines[0].get_ydata().max(), 1 / np.pi, rtol=0.2)


def test_an_infinite_density_does_not_set_the_height():
    assert po.plot.density(po.Beta(0.5, 0.5)).get_ylim()[1] < 3 * stats.beta(0.5, 0.5).pdf(0.02)


def test_counts_are_bars_beside_the_data():
    model, data = po.plot.density(po.Poisson(1.5), data=[0, 0, 1, 3]).containers
    assert_allclose(model.datavalues[:4], stats.poisson(1.5).pmf(range(4)))
    assert_allclose(data.datavalues, [0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    "x", [po.Poisson(1e6), po.Poisson(1e6).sample(10**5, rng=0)], ids=["law", "draws"]
)
def test_counts_with_a_wide_range_are_a_curve(x):
    assert_allclose(
        po.plot.density(x).lines[0].get_ydata().max(), stats.poisson(1e6).pmf(1e6), rtol=0.1
    )


def test_contours_and_ellipses_coincide_for_a_normal_posterior():
    ax = po.plot.contour(NORMAL, probs=[0.9])
    for outline in (ax.lines[0].get_xydata(), ax.collections[0].get_paths()[0].vertices):
        offsets = outline - [1, 2]
        distances = np.einsum("ij,jk,ik->i", offsets, np.linalg.inv(COV), offsets)
        assert_allclose(distances, stats.chi2(2).ppf(0.9), rtol=0.04)


def test_a_trace_shows_the_running_mean_in_its_band():
    running = po.trace(po.Normal(3, 1), rng=0)
    ax = po.plot.trace(running)
    assert_allclose(ax.lines[0].get_ydata(), running.value)
    assert span(ax.collections[0]) == (10, 100_000)


def test_checks_show_the_observed_value_even_far_out():
    def check(statistic):
        return po.plot.check(
            po.predictive_check(po.Poisson(3), [1, 40, 2], statistic, draws=500, rng=0)
        )

    assert check(np.max).get_xlim()[1] > 40
    assert check(lambda y: (y.min(), y.max())).collections[1].get_offsets().tolist() == [[1, 40]]


def test_intervals_as_a_forest_and_as_a_curve():
    x, reference = po.Gamma([2, 9], rate=1), stats.gamma([2, 9])
    forest = po.plot.intervals(x, names=["few", "many"])
    assert_allclose(
        [segment[:, 0] for segment in forest.collections[0].get_segments()],
        np.transpose(reference.interval(0.95)),
    )
    assert_allclose(po.plot.intervals(x > 3, at=[2, 9]).lines[0].get_ydata(), reference.sf(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: po.plot.density(po.Normal([0, 1], 1)), "po.plot.intervals"),
        (lambda: po.plot.density(po.Normal(0, 1), region="box"), "region"),
        (lambda: po.plot.intervals(po.Normal(0, 1)), "one axis"),
        (lambda: po.plot.intervals(po.Normal([0, 1], 1)[:0]), "one axis of entries"),
        (lambda: po.plot.intervals(po.Normal([0, 1], 1), names=["a"]), "names has 1 entries"),
        (
            lambda: po.plot.contour(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(3, p), 1)),
            "two parameters",
        ),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_constant_is_one_bar():
    x = po.Normal(0, 1)
    assert [bar.get_height() for bar in po.plot.density(x - x, rng=1).patches] == [1]


@pytest.mark.parametrize("x", [po.InverseGamma(0.001, scale=0.001), 1 / po.Poisson(1)])
def test_mass_at_infinity_is_named(x):
    with pytest.raises(ValueError, match="reaches infinity"):
        po.plot.density(x, rng=1)


def test_a_check_takes_one_name_for_each_value():
    result = po.predictive_check(po.Poisson(3), [1, 2], np.max, draws=99, rng=1)
    assert po.plot.check(result, names="most").get_xlabel() == "most"
    with pytest.raises(ValueError, match="names has 2 entries"):
        po.plot.check(result, names=["most", "least"])


@pytest.mark.parametrize("shape", [0.001, 0.01])
def test_a_prior_that_is_a_spike_leaves_the_posterior_readable(shape):
    ax = po.plot.density(prior=po.Gamma(shape, rate=shape), posterior=po.Gamma(30, rate=3))
    assert 15 < ax.get_xlim()[1] < 60
    assert 0.22 < ax.get_ylim()[1] < 1  # the posterior's peak is 0.22


def test_a_rate_made_from_a_wide_count_has_its_own_bins():
    first, second = po.Binomial([500, 500], 0.3) / 500
    (line,) = po.plot.density(first - second, rng=1).lines
    peak = 1 / np.sqrt(2 * np.pi * 2 * 0.3 * 0.7 / 500)
    assert line.get_ydata().max() == pytest.approx(peak, rel=0.05)


NAMES = ["_first", "$5 (10% off) to $10", "$$", r"a\$b^$"]


def assert_shown_verbatim(texts, names):
    texts[0].figure.canvas.draw()
    assert [text.get_text() for text in texts] == names
    assert not any(text.get_parse_math() for text in texts)


@pytest.mark.parametrize("family", [po.Poisson, lambda mean: po.Normal(mean, 1)])
def test_names_in_a_legend_stay_text(family):
    quantities = [(name, family(1 + place)) for place, name in enumerate(NAMES)]
    ax = po.plot.density(dict(quantities[:2]))
    po.plot.density(dict(quantities[2:]), ax=ax)
    assert_shown_verbatim(ax.get_legend().get_texts(), NAMES)


def test_names_on_the_axes_stay_text():
    first, second = NAMES[1:3]
    forest = po.plot.intervals(po.Normal(range(4), 1), names=NAMES)
    assert_shown_verbatim(forest.get_yticklabels(), NAMES)
    assert_shown_verbatim([po.plot.density({first: po.Beta(2, 3)}).xaxis.label], [first])
    model = po.Model.from_log_density(
        lambda a, b: -a * a - b * b, dict.fromkeys([first, second], (None, None)), True
    )
    check = po.predictive_check(po.Poisson(3), [1, 2], lambda y: (min(y), max(y)), draws=99, rng=1)
    for ax in (po.plot.contour(model), po.plot.check(check, names=[first, second])):
        assert_shown_verbatim([ax.xaxis.label, ax.yaxis.label], [first, second])


def test_a_forest_takes_its_names_from_labels_and_checks_their_order():
    doses = pd.Series([1.0, 5], index=["low", "high"])
    x = po.Normal(0, 1) + doses
    assert [text.get_text() for text in po.plot.intervals(x).get_yticklabels()] == ["low", "high"]
    with pytest.raises(ValueError, match="x and at have the same labels in different orders"):
        po.plot.intervals(x, at=doses.sort_index())


def test_sorted_data_and_their_region_are_drawn():
    values = stats.norm.ppf(np.linspace(0.001, 0.999, 999))
    ax = po.plot.density(
        po.Normal(0, 1) + po.Uniform(0, 1e-3) ** 2 * po.Beta(1, 1), data=values, prob=0.9, rng=0
    )
    assert_allclose(span(ax.collections[0]), stats.norm.interval(0.9), atol=0.03)
    assert_allclose(ax.lines[1].get_ydata().max(), stats.norm.pdf(0), rtol=0.05)


def test_a_picture_of_a_poor_laplace_fit_warns():
    fit = po.laplace(po.Model({"r": po.Gamma(0.1, rate=0.1)}, lambda r: po.Poisson(r), [0, 0, 0]))
    with pytest.warns(po.ComputationWarning, match=r"po\.fit"):
        po.plot.density(np.log(fit["r"]))


def test_a_vector_of_two_has_a_contour_plot():
    priors = {"rate": po.Gamma([20, 90], rate=1)}
    model = po.Model(priors, lambda rate: po.Poisson(rate), [20, 90])
    ax = po.plot.contour(model, space="natural", probs=[0.5], laplace=False)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("rate[0]", "rate[1]")
    centre = ax.collections[0].get_paths()[0].vertices.mean(axis=0)
    assert_allclose(centre, [20, 90], rtol=0.05)  # the means of Gamma([40, 180], rate=2)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_pictures_take_styling():
    x, style = po.Normal(0, 1), {"label": "mine", "color": "red", "lw": 3}
    result = po.predictive_check(x, [0.5, 1], np.max, draws=999, rng=1)
    for ax in (
        po.plot.density(x, **style),
        po.plot.trace(x, rng=1, **style),
        po.plot.check(result, **style),
        po.plot.intervals(x * [1, 2], **style),
        po.plot.intervals(x * [1, 2], at=[1, 2], **style),
    ):
        assert "mine" in legend_of(ax)
        assert (ax.lines[0].get_color(), ax.lines[0].get_linewidth()) == ("red", 3)
    assert po.plot.density(po.Poisson(2), **style).patches[1].get_facecolor() == (1, 0, 0, 1)
    assert legend_of(po.plot.contour(NORMAL, **style)) == ["mine", "Laplace"]
    assert legend_of(po.plot.density(alpha=x, color=x.sample(99, rng=1))) == ["alpha", "color"]
    with pytest.raises(TypeError, match="unexpected keyword argument 'colour'"):
        po.plot.contour(NORMAL, colour="red")


def test_axes_have_the_names_of_parameters_and_columns():
    fit = po.fit(
        po.Model({"b": po.Normal(0, 1).iid(["u", "v"])}, lambda b: po.Normal(b, 1), [0, 1])
    )
    assert po.plot.density(fit["b"].loc["v"]).get_xlabel() == "b[v]"
    assert legend_of(po.plot.density(fit["b"])) == ["b[u]", "b[v]"]
    ax = po.plot.intervals(fit["b"], at=pd.Series([1, 2], name="dose"))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "median and 95% interval of b")


def test_a_point_mass_is_a_stem_beside_the_density():
    ax = po.plot.density(po.Mixture([2, po.Uniform(0, 1)], [0.3, 0.7]), rng=1)
    curve, stem = ax.lines
    assert np.median(curve.get_ydata()) == pytest.approx(0.7, abs=0.02)
    assert (list(stem.get_xdata()), ax.texts[0].get_text()) == ([2, 2], " 30%")
    assert ax.get_xlim()[1] > 2
    bars = po.plot.density(po.Discrete([0.5, 2.5, 3]), rng=1).patches
    assert_allclose([bar.get_center()[0] for bar in bars], [0.5, 2.5, 3])


def test_a_constrained_parameter_has_no_natural_contour():
    model = po.Model({"p": po.Dirichlet([1, 1, 1])}, lambda p: po.Multinomial(6, p), [1, 2, 3])
    with pytest.raises(ValueError, match="no contour on the natural scale"):
        po.plot.contour(model, space="natural")


def test_the_priors_are_not_drawn_under_the_contours_of_the_posterior():
    model = po.Model({"b": po.Normal(0, 1).iid(2)}, lambda b: po.Normal(b, 1), [3, 4])
    with pytest.raises(TypeError, match="shows a posterior"):
        po.plot.contour(model.prior())


def test_a_ridge_without_a_laplace_fit_still_has_contours():
    share = po.Uniform(0, 1)
    model = po.Model({"a": share, "b": share}, lambda a, b: po.Binomial(50, a * b), 10)
    with pytest.warns(po.ComputationWarning, match="no Laplace ellipses"):
        ax = po.plot.contour(model, space="natural", probs=[0.5])
    outline = ax.collections[0].get_paths()[0].vertices
    assert outline.prod(axis=1) == pytest.approx(0.2, abs=0.06)
