import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray
from scipy import stats

import posterity as po

MODEL = po.Model({"theta": po.Beta(1, 1)}, lambda theta: po.Binomial(8, theta), data=[6, 7])


@pytest.mark.parametrize("method", [po.quadrature, lambda model: po.importance(model, rng=0)])
def test_arviz_summarises_the_posterior(method):
    tree = po.to_arviz(method(MODEL), rng=0)
    row = arviz_stats.summary(tree, round_to="none").loc["theta"]
    assert abs(row["mean"] - stats.beta(14, 4).mean()) < 4.5 * row["mcse_mean"]
    assert abs(row["sd"] - stats.beta(14, 4).std()) < 4.5 * row["mcse_sd"]
    assert row["r_hat"] < 1.01
    assert tree.observed_data["data"].values.tolist() == [6, 7]


def test_an_importance_fit_gives_no_more_draws_than_it_is_worth():
    fit = po.importance(MODEL, draws=2000, rng=0)
    assert po.to_arviz(fit, draws=10**6).posterior["theta"].size <= fit.ess


def test_resampled_draws_are_worth_their_number():
    fit = po.importance(MODEL, draws=2000, rng=0)
    exported = po.to_arviz(fit, rng=0).posterior["theta"].to_numpy()
    _, repeats = np.unique(exported, return_counts=True)
    assert exported.size > 1000
    assert repeats @ repeats < 1.06 * exported.size  # the variance of their mean, in its units
    assert po.mean(po.to_arviz(fit, rng=0).posterior["theta"]).shape == ()


def test_parameters_named_like_dimensions_are_kept():
    names = ["draw", "draw_", "chain"]
    model = po.Model(
        dict.fromkeys(names, po.Beta(1, 1)),
        lambda draw, draw_, chain: po.Binomial(98, po.stack([draw, draw_, chain])),
        [9, 49, 89],
    )
    posterior = po.to_arviz(po.fit(model), rng=0).posterior
    means = [float(posterior[name].mean()) for name in ("draw__", "draw_", "chain_")]
    assert means == pytest.approx([0.1, 0.5, 0.9], abs=0.005)


GENERATOR = np.random.default_rng(0)
X = pd.DataFrame(GENERATOR.normal(size=(30, 2)), [f"unit {i}" for i in range(30)], ["age", "dose"])
Y = X @ [1.0, -0.8] + GENERATOR.normal(size=30)


def regression(columns):
    priors = {"b": po.Normal(0, 2).iid(columns)}
    return po.Model(priors, lambda b, X: po.Normal(X @ b, 1), Y, {"X": X[columns]})


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # ArviZ's own use of pandas
@pytest.mark.parametrize("method", [po.quadrature, lambda model: po.mcmc(model, rng=0)])
def test_cross_validation_agrees_with_its_closed_form(method):
    fits = {"both": method(regression(["age", "dose"])), "age": method(regression(["age"]))}
    trees = {name: po.to_arviz(fit, draws=4000, rng=0) for name, fit in fits.items()}
    precision = np.linalg.inv(4 * X.to_numpy() @ X.to_numpy().T + np.eye(30))
    variances = 1 / np.diag(precision)
    exact = stats.norm.logpdf(precision @ Y * variances, 0, np.sqrt(variances))
    found = arviz_stats.loo(trees["both"], pointwise=True).elpd_i
    np.testing.assert_allclose(found, exact, rtol=0.03)
    assert found["data_dim_0"].values.tolist() == X.index.tolist()
    assert list(arviz_stats.compare(trees).index) == ["both", "age"]
    assert trees["age"].posterior["b_dim_0"].values.tolist() == ["age"]


def test_prior_sensitivity_runs_and_predictions_match_their_draws():
    tree = po.to_arviz(po.fit(regression(["age", "dose"])), rng=0)
    np.testing.assert_allclose(tree.log_prior["b"], stats.norm(0, 2).logpdf(tree.posterior["b"]))
    table = arviz_stats.psense_summary(tree)
    assert list(table.index) == ["b[age]", "b[dose]"]
    assert (table["prior"] < table["likelihood"]).all()
    residuals = tree.posterior_predictive["data"] - tree.posterior["b"].values @ X.to_numpy().T
    assert float(residuals.std()) == pytest.approx(1, abs=0.01)


def test_chains_come_back_from_a_file_as_they_ran(tmp_path):
    fit = po.mcmc(regression(["age", "dose"]), rng=0)
    po.to_arviz(fit).to_netcdf(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree.sample_stats["diverging"].shape == tree.posterior["b"].shape[:2]
        assert tree.posterior.sizes["chain"] == fit.chains
        b = po.Draws(tree.posterior["b"])
    before, after = po.summary(b=fit["b"]).to_pandas(), po.summary(b=b).to_pandas()
    pd.testing.assert_frame_equal(before.iloc[:, :5], after.iloc[:, :5])
    np.testing.assert_allclose(before["mean error"], after["mean error"], rtol=0.3)


def test_the_terms_add_up_to_the_log_density():
    def needs_numbers(x):
        return -(float(x) ** 2)

    scale = po.HalfNormal(2)
    model = po.Model(
        {
            "scale": scale,
            "u": po.Normal(0, scale).iid(2),
            "shares": po.Dirichlet([2, 3, 4]),
            "shift": po.Density(needs_numbers),
            "level": po.Flat(),
        },
        lambda scale, u, shares, shift, level: {
            "life": po.Weibull(2, scale=scale),
            "votes": po.Multinomial(9, shares),
            "own": po.Factor(-((u - shift - level) ** 2)),
        },
        {
            "life": po.Censored([1, 2, 0, 1], [1, np.inf, 1, 3], counts=[1, 3, 1, 2]),
            "votes": [[2, 3, 4], [1, 1, 7]],
        },
    )
    tree = po.to_arviz(po.mcmc(model, rng=0), draws=320, rng=0)
    assert tree.log_likelihood["life"].shape == (16, 20, 7)
    assert tree.observed_data["votes"].dtype == np.int64
    terms = [*tree.log_likelihood.data_vars.values(), *tree.log_prior.data_vars.values()]
    total = sum(each.values.reshape(16, 20, -1).sum(axis=-1) for each in terms)
    points = {name: each.values for name, each in tree.posterior.data_vars.items()}
    np.testing.assert_allclose(total, model.log_density(**points))


def test_groups_are_picked_by_name_or_left_out_by_size():
    fit = po.fit(po.Model({"m": po.Normal(0, 1)}, lambda m: po.Normal(m, 1), np.zeros(30_000)))
    assert list(po.to_arviz(fit).children) == ["posterior", "log_prior", "observed_data"]
    assert list(po.to_arviz(fit, groups=["log_likelihood"], draws=16).children) == [
        "log_likelihood"
    ]
    assert list(po.to_arviz(fit, groups="observed_data").children) == ["observed_data"]
    with pytest.raises(ValueError, match="groups has 'sample_stats', but this fit has"):
        po.to_arviz(fit, groups=["sample_stats"])


def test_ready_made_models_and_log_densities():
    hits = pd.Series([3, 9, 4, 12], list("abcd"))
    tree = po.to_arviz(po.fit(po.models.beta_binomial(hits, [20] * 4)), rng=0)
    assert tree.log_likelihood["data_dim_0"].values.tolist() == list("abcd")
    assert set(tree.log_prior) == {"eta", "K"}
    bare = po.Model.from_log_density(lambda x: -x * x, {"x": (None, None)})
    assert list(po.to_arviz(po.fit(bare)).children) == ["posterior"]


def test_a_fit_by_segment_exports_its_posterior():
    model = po.Model({"m": po.Normal(0, 10)}, lambda m: po.Normal(m, 0.1), [1, 1, 5, 5])
    means = (
        po.to_arviz(po.fit(model, by=list("aabb")), rng=0).posterior["m"].mean(["chain", "draw"])
    )
    assert means.to_series().round(1).to_dict() == {"a": 1, "b": 5}


def test_data_sets_may_be_numbered():
    data = {0: [1.0], 1: [2.0]}
    model = po.Model({"m": po.Normal(0, 1)}, lambda m: dict.fromkeys(data, po.Normal(m, 1)), data)
    observed = po.to_arviz(po.fit(model), rng=1).observed_data
    assert {name: x.item() for name, x in observed.items()} == {"0": 1, "1": 2}
