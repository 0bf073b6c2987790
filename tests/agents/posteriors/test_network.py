"""SGD on the coefficients of the inputs, against plain SGD on the weights by autograd."""

import numpy as np
import torch

from agents import Greedy, ThompsonSampling
from agents.posteriors import Ensemble
from ts_gym.problems import NeuralBandit


def test_training_equals_sgd_on_the_weights():
    problem = NeuralBandit(n_actions=6, n_inputs=6, n_hidden=5, noise_variance=4)
    # So large a minibatch is the whole history, to within its sampling error.
    method = Ensemble(size=1, perturb=False, batch_size=10**6, learning_rate=4e-3)
    agent = Greedy(problem=problem, posterior=method, seed=0)
    inputs, members = torch.tensor(problem.model.inputs.copy()), agent.belief.members
    prior = [
        torch.linalg.solve(inputs, torch.tensor(members.prior_hidden[0, 0], dtype=float)),
        torch.tensor(members.prior_output[0, 0], dtype=float),
    ]
    weights = [part.clone().requires_grad_() for part in prior]
    optimiser = torch.optim.SGD(weights, lr=4e-3)

    def network():
        return torch.nn.functional.leaky_relu(inputs @ weights[0], 0.01) @ weights[1]

    before, actions, rewards = network().detach().numpy(), [2, 0, 2, 5], [3.0, -4.0, 1.0, 6.0]
    for t in range(1, 5):
        agent.update(None, actions[t - 1], rewards[t - 1])
        for _ in range(5):
            fit = ((torch.tensor(rewards[:t]) - network()[actions[:t]]) ** 2).mean() / 4
            pull = sum(
                ((now - first) ** 2).sum() for now, first in zip(weights, prior, strict=True)
            )
            optimiser.zero_grad()
            (8 * (fit + pull / t)).backward()
            optimiser.step()
    after = network().detach().numpy()
    assert abs(after - before).max() > 1
    np.testing.assert_allclose(agent.posterior.sample(1)[0], after, atol=0.02)


def test_each_member_keeps_its_own_noise_and_greedy_has_none():
    problem = NeuralBandit(n_actions=3, n_inputs=2, n_hidden=2)
    ensemble, greedy = ThompsonSampling(problem=problem, seed=0), Greedy(problem=problem, seed=0)
    for agent in ensemble, greedy:
        agent.update(np.ones((60, 1)), np.zeros(60), np.full(60, 7.0))
    assert abs(ensemble.belief.targets[0, :60].std() - 10) < 0.6
    assert greedy.belief.targets[0, :60].tolist() == [[7.0]] * 60


def test_a_much_wider_network_does_not_diverge():
    problem = NeuralBandit(n_actions=5, n_inputs=2000, n_hidden=500)
    agent = Greedy(problem=problem, seed=0)
    for _ in range(10):
        agent.update(None, 1, 50.0)
    assert abs(agent.posterior.sample(1)[0, 1] - 50) < 25
