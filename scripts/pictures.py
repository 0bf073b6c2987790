"""Draw the docs' picture of each env, and copy the figures from a given `reproduce` folder."""

import shutil
import sys
from pathlib import Path

import gymnasium as gym
from doc_tables import DOCS
from matplotlib.image import imsave

import ts_gym
from agents import ThompsonSampling

if __name__ == "__main__":
    for env_id in ts_gym.env_ids():
        env = gym.make(env_id, instance_seed=2, render_mode="rgb_array")
        ThompsonSampling(env, seed=0).learn(5)
        imsave(DOCS / f"images/{env_id}.png", env.render())
    for folder in sys.argv[1:]:
        for figure in Path(folder).glob("figure-*.png"):
            shutil.copy(figure, DOCS / "images")
