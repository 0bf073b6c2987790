import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit

from agents import ThompsonSampling
from agents.posteriors import (
    Bootstrap,
    ConvergenceError,
    ConvergenceWarning,
    Ensemble,
    Langevin,
    Laplace,
)
from agents.posteriors.solvers.polya_gamma import polya_gamma
from scripts.references import known_posteriors as known
from tests.cases import POSTERIORS, make
from ts_gym.problems import ArticleRecommendation, BernoulliBandit, BinaryBridge

APPROXIMATIONS = ["laplace", "langevin", "bootstrap", "gibbs", "online-newton", "ensemble"]


def evaluate(belief, phi):
    """The log density of block 0, its gradient and its negative Hessian."""
    gradient, lower = np.empty(len(phi)), np.zeros((len(phi), len(phi)))
    value = belief.history.density.evaluate(0, 0, phi, gradient, lower)
    return value, gradient, lower + np.tril(lower, -1).T


def differences(function, point, h=1e-5):
    steps = h * np.eye(len(point))
    return np.array([(function(point + step) - function(point - step)) / (2 * h) for step in steps])


@pytest.mark.parametrize("case", known.CASES)
def test_derivatives_match_finite_differences(case):
    belief = known.CASES[case](30).agent("laplace").belief
    phi = belief.fit.mode[0, 0] * 1.2 + 0.1
    _, gradient, hessian = evaluate(belief, phi)
    np.testing.assert_allclose(
        gradient, differences(lambda x: evaluate(belief, x)[0], phi), atol=1e-6
    )
    np.testing.assert_allclose(
        -hessian, differences(lambda x: evaluate(belief, x)[1], phi), atol=1e-6
    )


def test_derivatives_in_cube_roots_match_finite_differences():
    env = gym.make("BinaryBridge-v0", n_stages=6)
    belief = ThompsonSampling(env, posterior=Langevin(tolerance=1e-7), seed=0).learn(40).belief
    assert belief.coordinates.power == 3
    mode = belief.fit.mode[0, 0]
    slope = differences(lambda x: evaluate(belief, x)[0], mode * 1.1)
    np.testing.assert_allclose(evaluate(belief, mode * 1.1)[1], slope, atol=1e-6)
    bend = differences(lambda x: evaluate(belief, x)[1], mode)  # this curvature is the mode's
    np.testing.assert_allclose(-evaluate(belief, mode)[2], bend, atol=1e-4)


def test_laplace_on_articles_is_the_mode_and_curvature_found_by_scipy():
    env = gym.make("ArticleRecommendation-v0")
    steps = known.random_steps(env, 600)
    agent = known.Known(env, steps, None, None).agent(None)
    x, y = map(
        np.array, zip(*[(obs, r) for obs, action, r, _ in steps if action == 1], strict=True)
    )
    mode = optimize.minimize(
        lambda w: w @ w / 2 - log_expit((2 * y - 1) * (x @ w)).sum(), np.zeros(7)
    ).x
    hessian = np.eye(7) + (x.T * expit(x @ mode) * expit(-x @ mode)) @ x
    np.testing.assert_allclose(agent.posterior.mean()[1], mode, atol=3e-3)
    np.testing.assert_allclose(
        agent.posterior.std()[1], np.linalg.inv(hessian).diagonal() ** 0.5, rtol=0.02
    )


def test_greedy_on_the_binary_bridge_uses_the_mode_in_theta():
    truth = known.binary_bridge(50)
    paths = np.array([info["action"] < 0 for *_, info in truth.steps])
    signs = np.array([2 * reward - 1 for _, _, reward, _ in truth.steps])

    def loss(theta):
        return -(np.log(theta) - 2 * theta).sum() - log_expit(signs * (2 - paths @ theta)).sum()

    mode = optimize.minimize(loss, np.ones(4), bounds=[(1e-6, None)] * 4).x
    np.testing.assert_allclose(
        truth.agent(None).belief.estimate(np.zeros(1, int))[0], mode, atol=5e-3
    )


CHAINS = [(case, "langevin") for case in known.CASES] + [
    ("arms", "gibbs"),
    ("correlated bridge", "gibbs"),
    ("articles", "gibbs"),
]


@pytest.mark.parametrize(("case", "posterior"), CHAINS)
@pytest.mark.parametrize("n", [0, 10, 1000])
@pytest.mark.slow
def test_default_chains_are_faithful(case, posterior, n):
    truth = known.CASES[case](n)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sample = truth.agent(posterior).posterior.sample(6000, seed=0)
    mean_error, variance_error, autocorrelation = truth.errors(sample)
    assert mean_error < 0.1
    assert variance_error < 0.15
    assert autocorrelation < 0.1


@pytest.mark.parametrize("posterior", ["langevin", "gibbs"])
@pytest.mark.slow
def test_chains_are_faithful_on_220_edges(posterior):
    truth = known.correlated_bridge(200, n_stages=20)
    errors = truth.errors(truth.agent(posterior).posterior.sample(4000, seed=0))
    assert (np.array(errors) < [0.1, 0.15, 0.1]).all()


def test_langevin_draws_the_gamma_prior_of_220_edges():
    sample = ThompsonSampling(problem=BinaryBridge(), posterior="langevin").posterior.sample(
        500, seed=0
    )
    assert stats.kstest(sample.ravel(), stats.gamma(2, scale=0.5).cdf).statistic < 0.01


def test_langevin_without_momentum_is_faithful_too():
    truth = known.articles(10)
    errors = truth.errors(truth.agent(Langevin(momentum=False)).posterior.sample(6000, seed=0))
    assert (np.array(errors) < [0.1, 0.15, 0.1]).all()


@pytest.mark.parametrize(
    "posterior", ["laplace", "bootstrap", "online-newton", Ensemble(size=1000)]
)
@pytest.mark.parametrize("case", ["articles", "bridge", "correlated bridge"])
@pytest.mark.slow
def test_the_other_methods_are_close_after_many_observations(case, posterior):
    truth = known.CASES[case](1000)
    mean_error, variance_error, _ = truth.errors(
        truth.agent(posterior).posterior.sample(2000, seed=0)
    )
    assert mean_error < 0.6
    assert variance_error < 0.4


def test_the_bootstrap_maximises_the_stated_objective():
    """After one observation there is one resample, and the draw is a known function of θ⁰."""
    agent = ThompsonSampling(
        problem=ArticleRecommendation(1, 1, prior_variance=4), posterior=Bootstrap(1e-6)
    )
    agent.update([1.0], 0, 1.0)
    draws = agent.posterior.sample(5000, seed=0).ravel()
    assert stats.kstest(draws - 4 * expit(-draws), stats.norm(0, 2).cdf).pvalue > 1e-3


def test_online_newton_takes_the_stated_steps():
    truth = known.articles(40)
    mode, hessian = np.zeros(2), np.eye(2)
    for x, _, reward, _ in (step for step in truth.steps if step[1] == 0):
        chance = expit(x @ mode)
        hessian = hessian + chance * (1 - chance) * np.outer(x, x)
        mode = mode + np.linalg.solve(hessian, (reward - chance) * x)
    np.testing.assert_allclose(truth.agent("online-newton").posterior.mean()[0], mode)


@pytest.mark.parametrize(("n", "tilt"), [(1, 0.0), (1, 2.5), (1, 30.0), (40, -1.0)])
def test_polya_gamma_has_its_laplace_transform(n, tilt):
    state = np.array([1], np.uint64)
    sample = np.array([polya_gamma(state, 0, float(n), tilt) for _ in range(40_000)])
    for t in np.array([0.5, 3]) / sample.mean():
        exact = (np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + t / 2))) ** n
        terms = np.exp(-t * sample)
        assert abs(terms.mean() - exact) < 4 * terms.std() / 200


def test_a_solver_that_fails_says_so():
    agent = ThompsonSampling(
        problem=ArticleRecommendation(1, 1), posterior=Laplace(max_iterations=1)
    )
    with pytest.raises(ConvergenceError, match="max_iterations=1"):
        agent.update(np.full((50, 1), 100.0), np.zeros(50), np.ones(50))
    assert np.isfinite(agent.posterior.sample(3)).all()


def test_a_chain_that_cannot_mix_says_so():
    agent = ThompsonSampling(problem=BinaryBridge(6), posterior=Langevin(max_steps=1), seed=0)
    with pytest.warns(ConvergenceWarning, match="max_steps=1"):
        agent.predict(None)


@pytest.mark.filterwarnings("ignore::agents.posteriors.ConvergenceWarning")
@pytest.mark.parametrize("posterior", APPROXIMATIONS)
def test_separable_clicks_on_huge_features(posterior):
    x = np.random.default_rng(0).normal(size=(200, 2)) * 1e6
    agent = ThompsonSampling(problem=ArticleRecommendation(1, 2), posterior=posterior, seed=0)
    for row in x[:20]:
        agent.update(row, 0, float(row[0] > 0))
    agent.update(x, np.zeros(200), x[:, 0] > 0)
    assert np.isfinite(agent.posterior.sample(5, seed=0)).all()
    if posterior == "laplace":
        assert np.array_equal(x @ agent.posterior.mean()[0] > 0, x[:, 0] > 0)


@pytest.mark.filterwarnings("ignore::agents.posteriors.ConvergenceWarning")
@pytest.mark.parametrize("posterior", APPROXIMATIONS)
@pytest.mark.slow
def test_50_000_updates_on_unscaled_collinear_features(posterior):
    generator = np.random.default_rng(0)
    base = generator.uniform(1e4, 1e5, 50_000)
    x = np.column_stack([np.ones(50_000), base, 2 * base, base + 1])
    agent = ThompsonSampling(problem=ArticleRecommendation(2, 4), posterior=posterior, seed=0)
    for rows in np.array_split(np.arange(50_000), 100):
        agent.update(x[rows], rows % 2, generator.random(len(rows)) < 0.3)
    sample = agent.posterior.sample(3, seed=0)
    assert np.isfinite(sample).all()
    np.testing.assert_allclose(expit(sample @ x.mean(axis=0)), 0.3, atol=0.03)


@pytest.mark.parametrize("posterior", ["online-newton", "ensemble"])
def test_incremental_methods_keep_a_state_of_fixed_size(posterior):
    agent = ThompsonSampling(problem=ArticleRecommendation(), posterior=posterior, seed=0)
    size, generator = len(pickle.dumps(agent.belief)), np.random.default_rng(0)
    agent.update(generator.normal(size=(5000, 7)), generator.integers(3, size=5000), np.ones(5000))
    assert len(pickle.dumps(agent.belief)) == size


def test_identical_rows_are_kept_once():
    agent = ThompsonSampling("ArticleRecommendation-v0", seed=0).learn(3000)
    assert agent.belief.history.used[0] <= 3 * 64
    assert agent.belief.history.terms.times.sum() == 3000


def test_the_promised_pairings_exist():
    main = [
        "BernoulliBandit-v0",
        "ArticleRecommendation-v0",
        "BinomialBridge-v0",
        "CorrelatedBridge-v0",
        "BinaryBridge-v0",
    ]
    promised = {(env_id, name) for env_id in main for name in APPROXIMATIONS if name != "gibbs"}
    assert promised | {(main[1], "gibbs"), (main[3], "gibbs")} <= set(POSTERIORS)


def test_other_pairings_are_refused_with_the_valid_choices():
    with pytest.raises(ValueError, match="valid choices are: laplace, langevin"):
        ThompsonSampling(make("BinaryBridge-v0"), posterior="exact")
    with pytest.raises(ValueError, match="valid choices are: exact, laplace"):
        ThompsonSampling("BinomialBridge-v0", posterior="gibbs")
    with pytest.raises(ValueError, match=r"posterior must be one of .*'exact'"):
        ThompsonSampling(problem=BernoulliBandit(), posterior="hmc")


@pytest.mark.parametrize("n_features", [2, 7, 30])
def test_langevin_leaves_no_more_correlation_than_it_aims_for(n_features):
    problem = ArticleRecommendation(1, n_features)
    draws = ThompsonSampling(problem=problem, posterior="langevin").posterior.sample(4000, seed=0)
    assert abs((draws[1:] * draws[:-1]).mean() / draws.var()) < 0.05
