"""An ensemble of two-layer networks, trained by SGD (§7.4).

Every gradient of W₁ is a combination of the inputs of the actions played, so a member keeps
W₁ = W₁⁰ + Σₐ cₐxₐᵀ as the coefficients c. Training then never touches the inputs themselves.
"""

from typing import NamedTuple

import numpy as np

from agents.posteriors.base import Posterior, require_sound
from agents.posteriors.marginals.gaussian import Marginals
from ts_gym import checks
from ts_gym.models import Evidence, NetworkModel
from ts_gym.models.regression import check_design
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import grown
from ts_gym.numerics.compiled import Array, allocating_kernel, kernel
from ts_gym.numerics.streams import Streams


class Training(NamedTuple):
    """The loss is `loss_scale` × [mean (y + w − g)² / σ² + ‖ν − ν⁰‖² / (t × prior variance)]."""

    learning_rate: float
    sgd_steps: int
    batch_size: int
    leak: float
    loss_scale: float


class _Members(NamedTuple):
    prior_hidden: Array  # (runs, size, actions, hidden): W₁⁰xₐ
    coefficients: Array  # (runs, size, actions, hidden): c, in the order first played
    prior_output: Array  # (runs, size, hidden): w₂⁰
    output: Array  # (runs, size, hidden): w₂


class NetworkEnsemble(Posterior):
    model: NetworkModel
    state_names = ("members", "played", "steps", "slots", "targets")

    def __init__(
        self, model: NetworkModel, rng: Streams, size: int, perturb: bool, training: Training
    ) -> None:
        self.model, self._training = model, training
        self._noise_std = perturb * model.noise_variance**0.5
        self._similarity = (model.inputs @ model.inputs.T).astype(np.float32)
        checks.fits_in_memory("the ensemble", len(rng), 2 * size, *model.shape, model.n_hidden)
        drawn = [model.sample_networks(rng) for _ in range(size)]
        hidden, output = (
            np.stack(part, axis=1, dtype=np.float32) for part in zip(*drawn, strict=True)
        )
        self.members = _Members(hidden, np.zeros(hidden.shape, np.float32), output, output.copy())
        self.played = np.full(
            (len(rng), *model.shape), -1
        )  # the actions, in the order first played
        self.steps = 0
        self.slots = np.zeros((len(rng), 0), int)  # each step's action, as a place in `played`
        self.targets = np.zeros((len(rng), 0, size), np.float32)  # y + w, for each member

    def update(self, evidence: Evidence, rng: Streams) -> None:
        shapes = len(rng), len(self._similarity), evidence.features.shape[1]
        check_design(evidence.units, evidence.features[:, None], evidence.values, *shapes)
        for wave in rng.waves():
            own, (units, values, _) = rng.select(wave), evidence.select(wave)
            if self.steps == self.slots.shape[1]:
                self.slots, self.targets = (
                    grown(a, 2 * self.steps + 64) for a in (self.slots, self.targets)
                )
            slots = ((self.played == units) | (self.played < 0)).argmax(axis=1)
            self.played[own.runs, slots], self.slots[:, self.steps] = units[:, 0], slots
            noise = self._noise_std * own.standard_normal(self.targets.shape[2])
            self.targets[:, self.steps] = values + noise
            self.steps += 1
            data = self.played, self.slots, self.targets, self.steps, self._similarity
            variances = self.model.noise_variance, self.model.prior_variance
            _train(self.members, *data, self._training, *variances, own.state)

    def sample(self, rng: Streams) -> Array:
        return self._predictions(rng.runs, rng.integers(self.targets.shape[2]))

    def estimate(self, runs: Array) -> Array:
        return self._every_prediction().mean(axis=1).take(runs, axis=0)

    def moments(self, runs: Array) -> tuple[Array, Array]:
        every = self._every_prediction()
        return every.mean(axis=1).take(runs, axis=0), every.std(axis=1).take(runs, axis=0)

    def _every_prediction(self) -> Array:
        """(runs, members, actions)."""
        n_runs, _, size = self.targets.shape
        predictions = self._predictions(*np.divmod(np.arange(n_runs * size), size))
        return predictions.reshape(n_runs, size, -1)

    def marginals(self, runs: Array, features: Array | None = None) -> Marginals | None:
        return Marginals(*self.moments(runs), self.model.noise_variance)

    def bytes_per_step(self) -> int:
        return 16 + 8 * self.targets.shape[2]

    def restored(self) -> None:
        known = ((self.played >= -1) & (self.played < self.model.shape[0])).all()
        known &= ((self.played[:, 1:] < 0) | (self.played[:, :-1] >= 0)).all()
        used = self.slots[:, : self.steps]
        known &= ((used >= 0) & (used < (self.played >= 0).sum(axis=1)[:, None])).all()
        known &= 0 <= self.steps <= self.slots.shape[1] == self.targets.shape[1]
        require_sound("networks", *self.members, self.targets, holds=known)

    def _predictions(self, runs: Array, members: Array) -> Array:
        out = np.empty((len(runs), *self.model.shape))
        _predict(
            self.members, self.played, self._similarity, self._training.leak, runs, members, out
        )
        return out


@kernel
def _forward(hidden: Array, prior: Array, output: Array, leak: float) -> float:
    """Add the prior's part to one action's pre-activations, and return the network's output."""
    total = np.float32(0)
    for h in range(len(hidden)):
        hidden[h] += prior[h]
        total += output[h] * max(hidden[h], np.float32(leak) * hidden[h])
    return float(total)


@allocating_kernel
def _predict(
    nets: _Members,
    played: Array,
    similarity: Array,
    leak: float,
    runs: Array,
    members: Array,
    out: Array,
) -> None:
    hidden = np.empty(nets.prior_hidden.shape[2:], np.float32)
    overlaps = similarity[:0]
    for row, run in enumerate(runs):
        if row == 0 or run != runs[row - 1]:
            overlaps = similarity[played[run][played[run] >= 0]]
        member = members[row]
        if len(overlaps):
            np.dot(overlaps.T, nets.coefficients[run, member, : len(overlaps)], hidden)
        else:
            hidden.fill(0)
        for action in range(len(hidden)):
            prior = nets.prior_hidden[run, member, action]
            out[row, action] = _forward(hidden[action], prior, nets.output[run, member], leak)


@allocating_kernel
def _train(
    nets: _Members,
    played: Array,
    slots: Array,
    targets: Array,
    steps: int,
    similarity: Array,
    training: Training,
    noise_variance: float,
    prior_variance: float,
    state: Array,
) -> None:
    rate = 2 * training.learning_rate * training.loss_scale
    for run in range(len(played)):
        actions = played[run][played[run] >= 0]
        n, most = len(actions), min(len(actions), training.batch_size)
        among_played = np.ascontiguousarray(similarity[actions][:, actions])
        rows, batch = np.empty((most, n), np.float32), np.empty(most, np.int64)
        hidden, sums = np.empty((most, nets.output.shape[2]), np.float32), np.zeros((n, 2))
        for member in range(nets.output.shape[1]):
            coefficients = nets.coefficients[run, member, :n]
            for _ in range(training.sgd_steps):
                history = slots[run, :steps], targets[run, :, member]
                size = _draw_batch(
                    *history, training.batch_size, state, run, among_played, batch, sums, rows
                )
                np.dot(rows[:size], coefficients, hidden[:size])
                step = rate / noise_variance, min(rate / (steps * prior_variance), 1.0)
                _descend(
                    nets,
                    run,
                    member,
                    actions,
                    batch[:size],
                    sums,
                    rows,
                    hidden,
                    *step,
                    training.leak,
                )


@kernel
def _draw_batch(
    slots: Array,
    targets: Array,
    size: int,
    state: Array,
    run: int,
    similarity: Array,
    batch: Array,
    sums: Array,
    rows: Array,
) -> int:
    """A minibatch, grouped by action: `sums` gets each one's share of it, and of its targets."""
    for slot in range(len(sums)):
        sums[slot, 0] = sums[slot, 1] = 0.0
    for _ in range(size):
        step = draws.integer(state, run, len(slots))
        sums[slots[step], 0] += 1 / size
        sums[slots[step], 1] += targets[step] / size
    distinct = 0
    for slot in range(len(sums)):
        if sums[slot, 0] > 0:
            batch[distinct] = slot
            for other in range(len(sums)):
                rows[distinct, other] = similarity[slot, other]
            distinct += 1
    return distinct


@kernel
def _descend(
    nets: _Members,
    run: int,
    member: int,
    actions: Array,
    batch: Array,
    sums: Array,
    rows: Array,
    hidden: Array,
    rate: float,
    decay: float,
    leak: float,
) -> None:
    """One SGD step, cut short if it would overshoot, as it does on much wider networks."""
    output, coefficients = nets.output[run, member], nets.coefficients[run, member]
    slope, steepness = np.float32(leak), 0.0
    for i, slot in enumerate(batch):
        prior, own = nets.prior_hidden[run, member, actions[slot]], hidden[i]
        sums[slot, 1] -= sums[slot, 0] * _forward(own, prior, output, leak)  # now the residual
        squares, norm = np.float32(0), rows[i, slot]
        for h in range(len(output)):
            squares += np.float32(own[h] > 0) * (own[h] * own[h] + norm * output[h] * output[h])
        steepness += sums[slot, 0] * squares
    rate, keep = min(rate, 1 / steepness), np.float32(1 - decay)

    in_use = coefficients[: len(actions)].flat
    for i in range(len(actions) * len(output)):
        in_use[i] *= keep
    for i, slot in enumerate(batch):
        push, own, moved = np.float32(rate * sums[slot, 1]), hidden[i], coefficients[slot]
        for h in range(len(output)):
            local = push if own[h] > 0 else push * slope
            moved[h] += local * output[h]
            own[h] *= local
    for h in range(len(output)):
        output[h] += np.float32(decay) * (nets.prior_output[run, member, h] - output[h])
    for own in hidden[: len(batch)]:
        for h in range(len(output)):
            output[h] += own[h]
