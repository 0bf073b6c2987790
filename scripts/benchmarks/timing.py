"""Microseconds of CPU time per step through each interface, with compilation left out."""

import time
import tracemalloc

import gymnasium as gym
import numpy as np

from agents.experiments import compare
from agents.experiments.specs import parse_agent


def per_call(function, seconds=0.1, repeats=3):
    """The best of a few rounds."""
    function()
    best = np.inf
    for _ in range(repeats):
        calls, batch, began = 0, 1, time.process_time()
        while (elapsed := time.process_time() - began) < seconds or not calls:
            for _ in range(batch):
                function()
            calls, batch = calls + batch, min(2 * batch, 500)
        best = min(best, 1e6 * elapsed / calls)
    return best


def normal_draw_nanoseconds():
    generator = np.random.default_rng(0)
    return per_call(lambda: generator.standard_normal(100_000)) / 100


def through_compare(env_id, agent, runs, horizon=None, **arguments):
    settings = {"env_kwargs": arguments, "jobs": 1}
    compare(env_id, {"it": agent}, runs=2, horizon=2, **settings)
    began = time.process_time()
    result = compare(env_id, {"it": agent}, runs=runs, horizon=horizon, **settings)
    return 1e6 * (time.process_time() - began) / (runs * result.horizon)


def env_step(env, **timing):
    """Of a single env or, per sub-env, of a vector env."""
    env.reset(seed=0)
    env.action_space.seed(0)
    action, n_envs = env.action_space.sample(), getattr(env, "num_envs", None)

    def step():
        result = env.step(action)
        if n_envs is None and (result[2] or result[3]):
            env.reset()

    return per_call(step, **timing) / (n_envs or 1)


def decisions(predict, update, env, steps, seconds=np.inf):
    """The time of predict + update in a live loop, and the regret. The env's time is left out."""
    (observation, _), clock = env.reset(seed=0), time.perf_counter
    spent, regret, taken = 0.0, 0.0, 0
    while taken < steps and spent < seconds:
        began = clock()
        action = predict(observation)
        chosen = clock()
        following, reward, terminated, truncated, info = env.step(action)
        stepped = clock()
        update(observation, action, reward, info)
        spent += clock() - stepped + chosen - began
        observation = env.reset()[0] if terminated or truncated else following
        regret, taken = regret + info["regret"], taken + 1
    return 1e6 * spent / taken, regret


def ours(env, agent="ts"):
    """(predict, update) for a new agent."""
    built = parse_agent(agent)[1](env, seed=0)
    return lambda observation: built.predict(observation)[0], built.update


def predict_and_update(env_id, agent="ts", seconds=np.inf, repeats=3, **arguments):
    env = gym.make(env_id, **arguments)
    steps = env.spec.max_episode_steps or 500
    decisions(*ours(env, agent), env, 2)
    return min(decisions(*ours(env, agent), env, steps, seconds)[0] for _ in range(repeats))


def peak_megabytes(function):
    """Of what Python and NumPy allocate during the call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
