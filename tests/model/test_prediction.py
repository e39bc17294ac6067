"""Predictions at new covariates and from the prior, and a Density by itself."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import posterity as po

FRAME = pd.DataFrame({"age": [1.0, 2, 0, -1], "dose": [0.5, 0, 1, 2], "site": list("abab")})
Y = np.array([1.0, 2.5, 0.5, 0.0])
DESIGN = np.c_[FRAME[["age", "dose"]], FRAME.site == "a", FRAME.site == "b"]
COV = np.linalg.inv(DESIGN.T @ DESIGN + np.diag([1, 1, 0.25, 0.25]))
MEAN = COV @ DESIGN.T @ Y


def grouped(frame):
    priors = {"b": po.Normal(0, 1).iid(["age", "dose"]), "u": po.Normal(0, 2).iid(["a", "b"])}
    covariates = {"X": frame[["age", "dose"]], "site": frame["site"]}
    return po.Model(priors, lambda b, u, X, site: po.Normal(X @ b + u.loc[site], 1), Y, covariates)


def assert_within(estimate, right):
    assert np.all(np.abs(estimate.value - right) <= 5 * estimate.error + 1e-6), (estimate, right)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_new_rows_and_groups(table):
    model = grouped(table(FRAME.to_dict("list")))
    fit = pickle.loads(pickle.dumps(po.fit(model, rng=1)))
    new = table({"dose": [1.0, 0, 0], "other": [0, 0, 0], "age": [3.0, 1, 1]})
    predicted = fit.predictive(X=new, site=["b", "c", "c"])
    rows = np.array([[3, 1, 0, 1], [1, 0, 0, 0], [1, 0, 0, 0]])
    assert_within(po.mean(predicted, rng=1), rows @ MEAN)
    assert_within(po.var(predicted, rng=1), np.diag(rows @ COV @ rows.T) + np.array([1, 5, 5]))
    assert_within(po.var(predicted[1] - predicted[2], rng=1), 2)  # they share the new group
    assert_within(po.mean(fit.predictive(X=[1, 0], site="c"), rng=1), MEAN[0])


def test_a_question_about_one_row_costs_only_that():
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    predicted = po.fit(grouped(FRAME), rng=1).predictive(
        X=rows, site=np.resize(["a", "c"], len(rows))
    )
    assert_within(po.quantile(predicted[7], 0.5, rng=1), rows[7] @ MEAN[:2])


def test_later_changes_do_not_reach_a_prediction():
    shift = np.ones(1)
    model = po.Model({"b": po.Flat()}, lambda b, x: po.Normal(b * x + shift, 1), [5], {"x": [2]})
    shift[0] = 100
    assert_within(po.mean(po.fit(model).predictive({"x": [3], "y": [0]})), 7)


def test_refusals():
    fit = po.laplace(grouped(FRAME))
    with pytest.raises(TypeError, match=r"takes, \['X', 'site'\], but got \['x'\]"):
        fit.predictive(x=1)
    with pytest.raises(ValueError, match=r"lacks the columns \['dose'\]"):
        fit.predictive(X=FRAME[["age"]])
    centred = po.Model(
        {"b": po.Flat()}, lambda b, age: po.Normal(b * (age - np.mean(age)), 1), Y, FRAME
    )
    with pytest.raises(ValueError, match="over the rows of age"):
        po.fit(centred).predictive(age=[1, 2])


def test_the_prior():
    tau = po.Density(lambda t: -t, low=0)
    priors = {"tau": tau, "u": po.Normal(0, tau).iid(["a", "b"]), "r": po.Gamma(3, rate=2)}
    model = po.Model(priors, lambda u, r, site: po.Normal(np.log(r) + u.loc[site], 1), Y, FRAME)
    prior = pickle.loads(pickle.dumps(model)).prior()
    assert_within(po.mean(prior["r"]), 1.5)
    assert_within(po.var(prior.predictive(), rng=1), 3 + stats.loggamma(3).var())
    assert_within(po.var(prior.predictive(site="c"), rng=1), 3 + stats.loggamma(3).var())


def test_a_density_by_itself():
    x, right = po.Density(lambda x: 2 * np.log(-x) + x, high=0), stats.gamma(3)
    assert_within(po.mean(x), -3)
    assert_within(po.quantile(x, 0.1), -right.isf(0.1))
    assert_within(po.prob(x < -2), right.sf(2))
    assert x.pdf([-1, 1]) == pytest.approx([right.pdf(1), 0])
    assert_within(po.mean(x.iid(2).sample(20_000, rng=1)), -3)
    assert po.summary(x)["sd"].value == pytest.approx(np.sqrt(3))
    with pytest.raises(po.ComputationError, match="cannot be normalized"):
        po.mean(po.Density(lambda x: 0))


@pytest.mark.parametrize("teams", [["A", "B"], [7, 3]])
@pytest.mark.parametrize("holder", [dict, pl.DataFrame, pd.DataFrame])
def test_two_covariates_may_pick_the_same_groups_in_another_order(teams, holder):
    games = {"home": teams, "away": teams[::-1]}
    model = po.Model(
        {"skill": po.Normal(0, 1).iid(teams)},
        lambda skill, home, away: po.Normal(skill.loc[home] - skill.loc[away], 1),
        [1.0, -2.0],
        holder(games),
    )
    # The difference has prior variance 2, and is seen twice, with mean 1.5.
    assert po.mean(po.fit(model).predictive(**games)).value == pytest.approx([1.2, -1.2])


def test_a_covariate_of_numpy_strings():
    site = np.array(["b", "a"], np.dtypes.StringDType())
    priors, data = {"u": po.Normal(0, 1).iid(["a", "b"])}, [2.0, 4.0]
    model = po.Model(priors, lambda u, site: po.Normal(u.loc[site], 1), data, {"site": site})
    assert po.mean(po.fit(model)["u"]).value == pytest.approx([2, 1])
