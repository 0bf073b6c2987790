"""`learn` on every kind of env, and under every kind of wrapper."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from agents import Greedy, ThompsonSampling
from agents.saving.state import get_state
from tests import cases
from ts_gym.sb3 import SB3VecEnv

ARMS, ARTICLES, BRIDGE = "BernoulliBandit-v0", "ArticleRecommendation-v0", "BinomialBridge-v0"
NEXT, SAME = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP


def vector(env_id, kind, mode=NEXT, n=2, **arguments):
    if kind == "native":
        return cases.make_vec(env_id, n, autoreset_mode=mode, **arguments)
    settings = {"autoreset_mode": mode}
    return cases.make_vec(env_id, n, vectorization_mode=kind, vector_kwargs=settings, **arguments)


def dummy(env_id, n=2, wrap=lambda env: env, **arguments):
    return DummyVecEnv([lambda: wrap(cases.make(env_id, **arguments))] * n)


def subprocesses(env_id, **arguments):
    return SubprocVecEnv([lambda: cases.make(env_id, **arguments)] * 2, start_method="fork")


def assert_same_state(agent, other):
    np.testing.assert_equal(get_state(agent), get_state(other))


def plays(agent):
    """How many steps a Beta(1, 1) posterior has counted."""
    return (agent.belief.alpha + agent.belief.beta - 2).sum()


@pytest.mark.parametrize("env_id", cases.ENV_IDS)
def test_learn_equals_the_loop_by_hand(env_id):
    env = cases.make(env_id, max_episode_steps=7)
    by_hand = ThompsonSampling(env, seed=3)
    obs, _ = env.reset(seed=3)
    for _ in range(30):
        action, _ = by_hand.predict(obs)
        following, reward, terminated, truncated, info = env.step(action)
        by_hand.update(obs, action, reward, info)
        obs = env.reset()[0] if terminated or truncated else following
    agent = ThompsonSampling(cases.make(env_id, max_episode_steps=7), seed=3)
    assert agent.learn(30) is agent
    assert_same_state(agent, by_hand)


@pytest.mark.parametrize("make", [cases.make, cases.make_vec, dummy], ids=lambda f: f.__name__)
@pytest.mark.parametrize("reset_num_timesteps", [True, False])
def test_learn_carries_on_from_where_it_was(make, reset_num_timesteps):
    sizes = (2,) if make is cases.make_vec else ()
    whole, pieces = (
        ThompsonSampling(make(ARTICLES, *sizes, max_episode_steps=10), seed=0) for _ in range(2)
    )
    whole.learn(60)
    for steps in 0, 14, 6, 0, 40:  # one break is in mid-episode, and one at an episode's end
        pieces.learn(steps, reset_num_timesteps=reset_num_timesteps)
    assert_same_state(pieces, whole)
    assert pieces.num_timesteps == (40 if reset_num_timesteps else 60)


def test_learn_starts_a_new_episode_if_the_env_was_used_in_between():
    env = cases.make(ARTICLES)
    agent = ThompsonSampling(env, seed=0).learn(5)
    for _ in range(3):
        env.step(0)
    assert agent.learn(5).n_updates == 10  # a stale context would have been refused


def test_learn_does_not_restart_the_drift_of_an_env_that_is_under_way():
    env = gym.make("DriftingBandit-v0")
    agent = ThompsonSampling(env, seed=0)
    obs, _ = env.reset(seed=0)
    for _ in range(200):
        agent.update(obs, 0, env.step(0)[1])
    reference = copy.deepcopy(env)
    reference.reset()
    starts = []
    env.step = lambda action, step=env.step: starts.append(env.unwrapped.theta) or step(action)
    agent.learn(1)
    np.testing.assert_array_equal(starts, [reference.unwrapped.theta])


def test_the_same_seed_gives_the_same_result_whatever_the_global_random_state():
    def run():
        np.random.seed(None)  # noqa: NPY002
        return ThompsonSampling(BRIDGE, seed=1).learn(50)

    assert_same_state(run(), run())


@pytest.mark.parametrize("kind", ["native", "sync", "async"])
@pytest.mark.parametrize(("mode", "updates"), [(SAME, 24), (NEXT, 20)])
def test_every_real_step_counts_once_under_autoreset(kind, mode, updates):
    env = vector(ARMS, kind, mode, max_episode_steps=4)
    agent = ThompsonSampling(env, seed=0).learn(24)
    env.close()
    assert (agent.num_timesteps, agent.n_updates, plays(agent)) == (24, updates, updates)


@pytest.mark.parametrize("env_id", [ARTICLES, BRIDGE, "CascadingBandit-v0", "DeepChain-v0"])
@pytest.mark.parametrize("mode", [SAME, NEXT])
@pytest.mark.slow
def test_all_vector_envs_teach_the_same(env_id, mode):
    envs = [vector(env_id, kind, mode, max_episode_steps=5) for kind in ("native", "sync", "async")]
    if mode is SAME:
        envs += [make(env_id, max_episode_steps=5) for make in (dummy, subprocesses)]
        envs += [SB3VecEnv(vector(env_id, "native", m, max_episode_steps=5)) for m in (SAME, NEXT)]
    first, *others = [ThompsonSampling(env, seed=0).learn(60) for env in envs]
    for env in envs:
        env.close()
    assert first.n_updates >= 46
    for other in others:
        assert_same_state(other, first)


@pytest.mark.parametrize(("mode", "updates"), [(SAME, 24), (NEXT, 19)])
def test_sub_envs_may_end_at_different_times(mode, updates):
    makers = [lambda limit=limit: gym.make(ARTICLES, max_episode_steps=limit) for limit in (3, 5)]
    env = gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    assert ThompsonSampling(env, seed=0).learn(24).n_updates == updates


def test_concurrent_agents_find_the_best_arm():
    agent = ThompsonSampling(vector(ARMS, "native", n=64, probs=[0.3, 0.6, 0.4]), seed=0)
    assert agent.learn(3200).action_probabilities()[1] > 0.95


@pytest.mark.parametrize("env_id", [ARTICLES, BRIDGE])
def test_vec_normalize_leaves_the_posterior_of_the_raw_data(env_id):
    env = VecNormalize(dummy(env_id, max_episode_steps=20))
    agent = ThompsonSampling(env, seed=0).learn(300)
    raw = ThompsonSampling(dummy(env_id, max_episode_steps=20), seed=0).learn(300)
    assert_same_state(agent, raw)
    env.training = False
    for _ in range(20):
        shown = env.reset()
        np.testing.assert_array_equal(
            agent.predict(shown, deterministic=True)[0],
            raw.predict(env.get_original_obs(), deterministic=True)[0],
        )


@pytest.mark.parametrize("env_id", [ARMS, ARTICLES, BRIDGE])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 100 * reward - 3),
        lambda env: wrappers.ClipReward(env, -0.5, 0.5),
        wrappers.NormalizeReward,
        wrappers.RecordEpisodeStatistics,
        wrappers.FlattenObservation,
    ],
)
def test_harmless_wrappers_change_nothing(env_id, wrap):
    wrapped = ThompsonSampling(wrap(cases.make(env_id)), seed=0).learn(50)
    assert_same_state(wrapped, ThompsonSampling(cases.make(env_id), seed=0).learn(50))


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.vector.NormalizeReward,
        wrappers.vector.RecordEpisodeStatistics,
        lambda env: wrappers.vector.TransformReward(env, lambda r: np.add(r, 3, out=r)),
    ],
)
def test_harmless_vector_wrappers_change_nothing(wrap):
    plain, wrapped = (vector(ARTICLES, "native", max_episode_steps=9) for _ in range(2))
    assert_same_state(*(ThompsonSampling(env, seed=0).learn(50) for env in (wrap(wrapped), plain)))


def doubled(env):
    return wrappers.TransformObservation(env, lambda obs: 2 * obs, env.observation_space)


@pytest.mark.parametrize(
    "make",
    [
        lambda: doubled(gym.make(ARTICLES)),
        lambda: wrappers.NormalizeObservation(gym.make(ARTICLES)),
        lambda: wrappers.FrameStackObservation(gym.make(ARTICLES), 2),
        lambda: wrappers.vector.NormalizeObservation(vector(ARTICLES, "native")),
        lambda: wrappers.vector.RescaleObservation(vector(ARTICLES, "native"), -1, 1),
        lambda: vector(ARTICLES, "sync", wrappers=[doubled]),
        lambda: dummy(ARTICLES, wrap=doubled),
        lambda: VecNormalize(dummy(ARTICLES, wrap=wrappers.NormalizeObservation)),
    ],
)
def test_a_wrapper_that_changes_contexts_is_refused(make):
    with pytest.raises(ValueError, match=r"(changes|reshapes) the"):
        ThompsonSampling(make())


def test_a_wrapper_in_another_process_is_caught_before_the_first_update():
    env = vector(ARTICLES, "async", wrappers=[doubled])
    agent = ThompsonSampling(env, seed=0)
    with pytest.raises(ValueError, match="changes the observations"):
        agent.learn(10)
    env.close()
    assert agent.n_updates == 0


def test_a_wrapper_that_rescales_actions_is_refused():
    with pytest.raises(ValueError, match="wrapper that changes actions"):
        ThompsonSampling(wrappers.RescaleAction(cases.make(BRIDGE), np.float32(0), np.float32(1)))


def test_clipping_actions_changes_nothing():
    clipped = ThompsonSampling(wrappers.ClipAction(cases.make(BRIDGE)), seed=0).learn(30)
    assert_same_state(clipped, ThompsonSampling(cases.make(BRIDGE), seed=0).learn(30))


def test_the_action_that_was_carried_out_gets_the_credit():
    env = gym.make(ARMS, probs=[1.0, 0.0])
    env = wrappers.TransformAction(env, lambda arm: 1 - arm, env.action_space)
    belief = ThompsonSampling(env, seed=0).learn(50).belief
    assert belief.beta[0, 0] == belief.alpha[0, 1] == 1  # arm 0 never failed, and 1 never paid


@pytest.mark.parametrize(
    "make",
    [
        lambda: vector(ARMS, "native", instance_seed=[0, 1]),
        lambda: SB3VecEnv(vector(ARMS, "native", instance_seed=[0, 1])),
        lambda: vector(ARMS, "native", resample_on_reset=True),
        lambda: vector("DriftingBandit-v0", "sync"),
        lambda: DummyVecEnv([lambda k=k: gym.make(ARMS, instance_seed=k) for k in (0, 1)]),
        lambda: DummyVecEnv([lambda p=p: gym.make(ARMS, probs=[p, 0.5]) for p in (0.1, 0.9)]),
    ],
)
def test_different_instances_are_never_pooled(make):
    agent = ThompsonSampling(make(), seed=0)
    with pytest.raises(ValueError, match="compare"):
        agent.learn(10)
    assert agent.n_updates == 0


@pytest.mark.parametrize(
    ("make", "since_the_last_reset"),
    [
        (lambda **arguments: gym.make(ARMS, **arguments), 5),
        (lambda **arguments: dummy(ARMS, n=1, **arguments), 5),
        (lambda **arguments: vector(ARMS, "native", SAME, n=1, **arguments), 5),
        (lambda **arguments: vector(ARMS, "native", NEXT, n=1, **arguments), 3),
    ],
)
def test_resampling_starts_each_episode_from_the_prior(make, since_the_last_reset):
    agent = ThompsonSampling(make(resample_on_reset=True, max_episode_steps=10), seed=0)
    assert plays(agent.learn(10)) == 10
    assert plays(agent.learn(13).learn(2)) == since_the_last_reset


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vector(ARMS, "sync", AutoresetMode.DISABLED), "must reset itself"),
        (lambda: wrappers.vector.DictInfoToList(vector(ARMS, "native")), "remove DictInfoToList"),
        (lambda: gym.make(ARMS).unwrapped.problem, "a problem goes in problem="),
    ],
)
def test_an_unusable_env_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        Greedy(make())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize(
    "make",
    [
        lambda: vector(ARTICLES, "async"),
        lambda: subprocesses(ARTICLES),
        lambda: VecNormalize(dummy(ARTICLES)),
    ],
)
def test_a_copy_lets_go_of_an_env_that_cannot_be_copied(make, duplicate):
    env = make()
    agent = ThompsonSampling(env, seed=0).learn(20)
    twin, observations = duplicate(agent), np.ones((50, 7), np.float32)
    env.close()
    assert twin.env is None
    np.testing.assert_array_equal(twin.predict(observations)[0], agent.predict(observations)[0])
    twin.set_env(gym.make(ARTICLES))
    assert duplicate(twin).learn(5).n_updates == 25
