import numpy as np
import pytest
from scipy import stats

from ts_gym.numerics import draws
from ts_gym.numerics.streams import Purpose, Streams

N = 200_000


def stream(seed=0):
    return Streams.seeded([seed], Purpose.AGENT).repeat(N)


def test_bits_are_splitmix64():
    state = np.array([1234567], np.uint64)
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [draws.bits(state, 0) for _ in range(3)] == published


def test_uniform():
    assert stats.kstest(stream().uniform(), "uniform").pvalue > 1e-3


def test_normal_even_in_its_tails():
    sample = stream().standard_normal(25).ravel()
    edges = np.array([-np.inf, -4.2, -3.65, -3, -2, -1, -0.2, 0, 0.2, 1, 2, 3, 3.65, 4.2, np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(sample)
    assert stats.chisquare(np.histogram(sample, edges)[0], expected).pvalue > 1e-3


@pytest.mark.parametrize("shape", [0.05, 0.7, 1.0, 1.3, 8.0, 1e6])
@pytest.mark.slow
def test_gamma(shape):
    sample = stream().gamma(np.array([[shape]])).ravel()
    assert stats.kstest(sample, stats.gamma(shape).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 0.5), (1, 40), (601, 401), (0.5, 7)])
def test_beta(a, b):
    sample = stream().beta(np.array([[a]], float), np.array([[b]], float)).ravel()
    assert stats.kstest(sample, stats.beta(a, b).cdf).pvalue > 1e-3


def test_beta_with_tiny_parameters_is_a_fair_coin():
    tiny = np.array([[1e-6]])
    assert stream().beta(tiny, tiny).mean() == pytest.approx(0.5, abs=0.01)


def test_a_run_draws_the_same_alone_and_in_a_batch():
    together = Streams.seeded([4, 5, 6], Purpose.NOISE).standard_normal(9)
    alone = Streams.seeded([5], Purpose.NOISE).standard_normal(9)
    assert np.array_equal(together[1], alone[0])


def test_neighbouring_seeds_and_purposes_are_unrelated():
    columns = [Streams.seeded(np.arange(N), purpose).uniform(2) for purpose in Purpose]
    sample = np.hstack(columns)
    correlations = np.corrcoef(np.hstack([sample[1:], sample[:-1]]).T)
    assert abs(correlations - np.eye(len(correlations))).max() < 4.5 / N**0.5


@pytest.mark.parametrize(
    ("name", "parameters", "truth"),
    [
        ("normal", (3, 2), stats.norm(3, 2)),
        ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
        ("exponential", (4,), stats.expon(scale=4)),
        ("gamma", (3, 0.5), stats.gamma(3, scale=0.5)),
    ],
)
def test_continuous_distributions(name, parameters, truth):
    assert stats.kstest(getattr(stream(), name)(*parameters), truth.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "parameters", "truth"),
    [
        *[("poisson", (mean,), stats.poisson(mean)) for mean in (0.05, 3, 29, 31, 800, 1e9)],
        *[("binomial", p, stats.binom(*p)) for p in [(1, 0.3), (12, 0.9), (500, 0.02), (1e7, 0.4)]],
        (
            "categorical",
            ([1, 0, 3, 4],),
            stats.rv_discrete(values=([0, 2, 3], [1 / 8, 3 / 8, 0.5])),
        ),
    ],
)
@pytest.mark.slow
def test_discrete_distributions(name, parameters, truth):
    sample = getattr(stream(), name)(*parameters)
    # A uniform point within each value's share of the distribution function is itself uniform.
    within = np.random.default_rng(0).random(N)
    assert stats.kstest(truth.cdf(sample) - within * truth.pmf(sample), "uniform").pvalue > 1e-3


def test_parameters_broadcast_as_in_numpy():
    def fresh():
        return Streams.seeded(range(50), Purpose.AGENT)

    means, noise = np.arange(150.0).reshape(50, 3), fresh().standard_normal(3)
    for std in 2, [[2.0]], [2, 2, 2], np.full((1, 3), 2):
        np.testing.assert_array_equal(fresh().normal(means, np.array(std)), means + 2 * noise)
    with pytest.raises(ValueError, match="must broadcast"):
        fresh().normal(means[:7], 1)
    with pytest.raises(ValueError, match=r"the mean of rng\.poisson"):
        fresh().poisson(-means)


def test_repeated_rows_keep_their_own_parameters():
    rng, shapes = Streams.seeded([1, 2], Purpose.AGENT).repeat(3), np.array([[1e4], [1e8]])
    for given in shapes, shapes[rng.runs]:
        np.testing.assert_allclose(rng.gamma(given), shapes.repeat(3, axis=0), rtol=0.1)
