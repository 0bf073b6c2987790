"""Each model's own maths, against SciPy and against the compiled form that the samplers use."""

import numpy as np
import pytest
from scipy import special, stats

from agents import ThompsonSampling
from agents.posteriors import DensityPosterior
from agents.posteriors.methods import supported
from tests import cases
from ts_gym import models
from ts_gym.models import Evidence
from ts_gym.numerics.streams import Purpose, Streams
from ts_gym.problems import ArticleRecommendation, BernoulliBandit

X = np.array([1.0, -2.0], np.float32)
SHARED_NOISE = 0.1 * np.array([[3, 1, 2], [1, 3, 1], [2, 1, 3]])
# (model, its prior, the units measured, their values, the likelihood of those given θ)
MODELS = [
    (
        models.BernoulliModel(3, (2, 5)),
        stats.beta(2, 5),
        ([2, 0, 1], [1, 0, np.nan]),
        lambda theta: stats.bernoulli(theta[[2, 0]]).logpmf([1, 0]).sum(),
    ),
    (
        models.LogNormalModel(3, 1.0, 4.0, 0.25),
        stats.lognorm(2, scale=np.e),
        ([1, 2], [0.3, -1]),
        lambda theta: stats.norm(np.log(theta[1:]), 0.5).logpdf([0.3, -1]).sum(),
    ),
    (
        models.CorrelatedLogNormalModel(np.array([0, 1, 0]), 3, 0.0, 1.0, 0.3),
        stats.lognorm(1),
        ([0, 1, 2], [0.3, -1, 2]),
        lambda theta: stats.multivariate_normal(np.log(theta), SHARED_NOISE).logpdf([0.3, -1, 2]),
    ),
    (
        models.LinearModel((3, 2), 1.0, 4.0, 9.0),
        stats.norm(1, 2),
        ([1], [5]),
        lambda theta: stats.norm(theta[1] @ X, 3).logpdf(5),
    ),
    (
        models.SharedLinearModel(2, 0.0, 1.0, 4.0),
        stats.norm(),
        ([0], [5]),
        lambda theta: stats.norm(theta @ X, 2).logpdf(5),
    ),
    (
        models.LogisticModel((3, 2), 0.0, 1.0),
        stats.norm(),
        ([2], [0]),
        lambda theta: stats.bernoulli(special.expit(theta[2] @ X)).logpmf(0),
    ),
    (
        models.GammaLogisticModel(2, 3.0, 0.5, offset=1.0, width=2),
        stats.gamma(3, scale=0.5),
        ([0], [1]),
        lambda theta: stats.bernoulli(special.expit(1 + theta @ X)).logpmf(1),
    ),
]


@pytest.mark.parametrize(
    ("model", "prior", "seen", "likelihood"), MODELS, ids=lambda v: type(v).__name__
)
def test_log_densities_match_scipy_up_to_a_constant(model, prior, seen, likelihood):
    theta = model.sample(Streams.seeded(range(6), Purpose.INSTANCE))
    evidence = Evidence(*(np.tile(part, (6, 1)) for part in (*seen, X)))
    assert np.ptp(model.log_prior(theta) - prior.logpdf(theta).reshape(6, -1).sum(axis=1)) < 1e-9
    assert np.ptp(model.log_likelihood(theta, evidence) - [*map(likelihood, theta)]) < 1e-9


@pytest.mark.parametrize("env_id", [env for env, name in cases.POSTERIORS if name == "langevin"])
def test_the_compiled_density_is_the_models_own(env_id):
    problem, rng = cases.make(env_id).unwrapped.problem, Streams.seeded([0], Purpose.AGENT)
    model, posterior = problem.model, DensityPosterior(problem.model, rng)
    truth, to_theta = model.sample(rng), posterior.coordinates.theta
    phi = posterior.coordinates.prior_draws(rng.repeat(6))
    slopes = (to_theta(phi + 1e-6) - to_theta(phi - 1e-6)).reshape(6, -1) / 2e-6
    expected = model.log_prior(to_theta(phi)) + np.log(slopes).sum(axis=1)
    for _ in range(12):
        context, choices = problem.sample_context(rng), problem.actions.random(rng)
        mean = problem.expected_reward(truth, context, choices)
        evidence = problem.evidence(context, choices, problem.respond(truth, choices, mean, rng))
        posterior.update(evidence, rng)
        expected += model.log_likelihood(to_theta(phi), evidence.select(np.zeros(6, int)))
    assert np.ptp(posterior.log_density(phi, np.zeros(6, int)).sum(axis=1) - expected) < 1e-4


def with_model(problem, model):
    class Own(type(problem)):
        def __init__(self):
            vars(self).update(vars(problem), model=model, arguments={})

    return Own()


@pytest.mark.parametrize("problem", [BernoulliBandit(), ArticleRecommendation()], ids=repr)
def test_an_empty_subclass_has_all_its_parents_methods(problem):
    own = with_model(problem, type("Own", (type(problem.model),), {})(**problem.model.arguments))
    assert supported(own) == supported(problem)
    for name in supported(problem):
        agents = [ThompsonSampling(problem=one, posterior=name, seed=0) for one in (own, problem)]
        for agent in agents:
            agent.update(np.ones((3, problem.n_features)), [0, 1, 1], [1, 0, 1])
        np.testing.assert_array_equal(*(agent.posterior.sample(3, seed=0) for agent in agents))


def test_a_subclass_with_other_maths_does_not_get_its_parents_answers():
    class Tempered(models.BernoulliModel):
        def log_likelihood(self, theta, evidence):
            return super().log_likelihood(theta, evidence) / 4

    problem = with_model(BernoulliBandit(1), Tempered(1))
    assert supported(problem) == ["laplace", "langevin", "bootstrap"]
    agent = ThompsonSampling(problem=problem, posterior="langevin", seed=0)
    agent.update(None, [0] * 12, [1] * 8 + [0] * 4)
    assert (
        stats.kstest(agent.posterior.sample(300, seed=0)[:, 0], stats.beta(3, 2).cdf).pvalue > 0.01
    )
