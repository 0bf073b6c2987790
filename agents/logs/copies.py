"""Estimates work on copies, so that a user's agent is never changed, whoever else is using it."""

import copy

from agents.agent import Agent
from agents.interface.connection import Connection, Spelling


def private_copy(agent: Agent, seed: int) -> Agent:
    """It has no env, so it takes its problem's own contexts and plays its problem's own actions."""
    twin = copy.deepcopy(agent)
    spelling = Spelling(withdrawn=twin.connection.spelling.withdrawn)
    twin.connection = Connection(twin.problem, None, spelling)
    twin.set_random_seed(seed)
    return twin
