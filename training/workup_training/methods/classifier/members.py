"""Fits the ensemble's smooth members: the discriminant, the mixture and the network."""

from dataclasses import dataclass, replace

import numpy as np

from workup.arrays import Bools, Floats, Ints, softmax
from workup.predictors import Discriminant, Mixture, NetworkAverage
from workup_training.fitting import Learner, cooling_rate, side_by_side
from workup_training.methods.classifier.gaps import fill_gaps
from workup_training.methods.classifier.layout import Layout
from workup_training.methods.classifier.masks import Masks

_SHRINKAGE = 0.1  # shrinks the discriminant's covariance towards its diagonal

_MIXTURE_SAMPLE = 4000  # patients per diagnosis
_RESTARTS, _EM_STEPS = 2, 10
_MOST_CLUSTERS, _MOST_CLUSTERS_IN_ALL = 16, 200  # of one diagnosis, and of all together
# Each cluster's mean and variance are shrunk towards its diagnosis's, by this many pseudo-patients.
_MEAN_PULL, _VARIANCE_PULL = 0.2, 0.5
_VARIANCE_FLOOR = 0.04
_SMALLEST_CLUSTER = 2.5  # a cluster of one or two would store those patients in the model

_LEARNING_RATE = 0.012
_SMALL_COHORT, _LARGE_COHORT = 500, 2000
_NOISE = (0.3, 0.05)  # input noise and weight decay, in a small cohort and in a large one
_POOL = 8192  # masks and noise are drawn once, and sliced at random, for speed
# Bounds on the multiplications in a network's first layer over its training, and on its steps.
_MOST_WORK, _FEWEST_STEPS = 2.5e10, 600


@dataclass(frozen=True)
class Examples:
    """What a member is fitted on."""

    scores: Floats  # (n, D), with the gaps filled
    known: Bools  # (n, D): really recorded
    drawn: Bools  # (n, D): imputed, as part of a whole missing test
    tested: Bools  # (n, T)
    labels: Ints
    log_prior: Floats
    layout: Layout
    masks: Masks

    def take(self, rows: Bools, rng: np.random.Generator) -> "Examples":
        """A subset of the patients, with gaps refilled so that no value leaks from the others.

        A drawn test stays, since it came from the patient's own fold.
        """
        known, drawn, labels = self.known[rows], self.drawn[rows], self.labels[rows]
        kept = np.where(known | drawn, self.scores[rows], np.nan)
        scores, tested = fill_gaps(kept, labels, self.layout, rng), self.tested[rows]
        return replace(self, scores=scores, known=known, drawn=drawn, tested=tested, labels=labels)

    def shown(self, count: int, rng: np.random.Generator) -> Bools:
        """(count, D) random masks, which copy real patients' gaps within each test."""
        patients, revealed = rng.integers(len(self.labels), size=count), self.layout.revealed
        recorded = self.known[patients] | ~revealed(self.tested[patients])
        shown: Bools = revealed(self.masks.draw(count, rng)) & recorded
        return shown


def fit_discriminant(examples: Examples, rng: np.random.Generator) -> Discriminant:
    common, labels = examples.layout.common_columns, examples.labels
    columns = common[examples.layout.smooth[common]]
    scores = examples.scores[:, columns].astype(float)
    members = np.eye(len(examples.log_prior))[labels]
    means = (members.T @ scores) / (members.sum(axis=0)[:, None] + 1)
    residuals = scores - means[labels]
    covariance = residuals.T @ residuals / (len(scores) + 1)
    covariance = (1 - _SHRINKAGE) * covariance + np.diag(_SHRINKAGE * np.diag(covariance) + 0.01)
    return Discriminant(columns, np.ascontiguousarray(means.T), covariance)


def fit_mixture(examples: Examples, rng: np.random.Generator) -> Mixture:
    """Fit several small mixtures per diagnosis and average them, since EM depends on its start."""
    labels, layout = examples.labels, examples.layout
    scores, smooth = examples.scores[:, layout.common_columns], layout.smooth[layout.common_columns]
    diagnoses = len(examples.log_prior)
    most = min(_MOST_CLUSTERS, _MOST_CLUSTERS_IN_ALL // diagnoses)
    size = max(1, int(min(1.5 * np.sqrt(len(labels) / diagnoses), most)))
    shape = (_RESTARTS, size, diagnoses)
    means, variances = np.zeros((*shape, scores.shape[1])), np.ones((*shape, scores.shape[1]))
    shares = np.ones(shape)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))[:_MIXTURE_SAMPLE]
        own = scores[rows][:, smooth].astype(float)
        for restart in range(_RESTARTS):
            place = (restart, slice(None), label)
            shares[place], means[place][:, smooth], variances[place][:, smooth] = _clusters(
                own, size, rng
            )
    flat = (-1, scores.shape[1])
    return _as_mixture(
        means.reshape(flat).T, variances.reshape(flat).T, shares.reshape(-1, diagnoses), layout
    )


def _as_mixture(means: Floats, variances: Floats, shares: Floats, layout: Layout) -> Mixture:
    constants = -(means**2 / variances + np.log(variances)) / 2
    per_unit = layout.unit[layout.common_mask_columns, None] == layout.unit[layout.common_columns]
    return Mixture(
        np.vstack([means / variances, per_unit @ constants, (1 - 1 / variances) / 2], dtype="f4"),
        np.log(shares / shares.sum(axis=0), dtype="f4"),
    )


def _clusters(scores: Floats, size: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Expectation maximisation, with each cluster shrunk towards the whole."""
    count, squares = len(scores), scores**2
    centre = scores.sum(axis=0) / (count + 1)
    spread = (squares.sum(axis=0) + 1) / (count + 1) - centre**2
    means = scores[rng.choice(count, size, replace=count < size)]
    variances, weights = np.tile(spread + _VARIANCE_FLOOR, (size, 1)), np.ones(size)
    for _ in range(_EM_STEPS):
        densities = scores @ (means / variances).T - squares @ (0.5 / variances).T
        densities += np.log(weights) - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
        belonging = softmax(densities).T
        mass = belonging.sum(axis=1, keepdims=True)
        sums = belonging @ scores
        means = (sums + _MEAN_PULL * centre) / (mass + _MEAN_PULL)
        scatter = belonging @ squares - 2 * means * sums + mass * means**2
        variances = (scatter + _VARIANCE_PULL * spread) / (mass + _VARIANCE_PULL) + _VARIANCE_FLOOR
        weights = mass[:, 0] + 0.5
    tiny = mass[:, 0] < _SMALLEST_CLUSTER
    means[tiny], variances[tiny] = centre, spread + _VARIANCE_FLOOR
    return weights / weights.sum(), means, variances


def has_many_diagnoses(log_prior: Floats) -> bool:
    """Whether the effective number of diagnoses, exp(entropy), is above three."""
    return bool(np.exp(-np.exp(log_prior) @ log_prior) > 3)


def fit_network(examples: Examples, rng: np.random.Generator, length: float) -> NetworkAverage:
    """One network, which trains for a share `length` of the most steps that its cohort allows."""
    log_prior, layout = examples.log_prior, examples.layout
    scores = examples.scores[:, layout.common_columns]
    count, width = scores.shape
    columns = np.r_[layout.common_columns, layout.common_mask_columns]
    ample = float(np.interp(np.log(count), np.log([_SMALL_COHORT, _LARGE_COHORT]), (0, 1)))
    many = has_many_diagnoses(log_prior)
    hidden = 128 if many else 96 if ample > 0.3 else 48
    batch = 256 if ample > 0.3 else 128
    steps = int(np.clip(36 * np.sqrt(count), 200, 6000) * (2.6 if many else 1.2))
    steps = min(steps, max(_FEWEST_STEPS, int(_MOST_WORK / (len(columns) * hidden * batch))))
    steps = round(length * steps)
    blur = _NOISE[0] * (1 - ample) + _NOISE[1] * ample
    masks = np.ascontiguousarray(examples.shown(_POOL + batch, rng)[:, columns], np.float32)
    noise: Floats = rng.standard_normal(masks.shape, np.float32)
    noise *= blur
    noise[:, width:] = 0
    table = np.hstack([scores, np.ones((count, len(columns) - width))], dtype=np.float32)
    truth = np.eye(len(log_prior), dtype=np.float32)[examples.labels]
    offset = log_prior.astype(np.float32)[:, None]
    learner = Learner([len(columns), hidden, hidden // 2, len(log_prior)], rng)
    for step, (mask, jitter) in enumerate(rng.integers(_POOL, size=(steps, 2)).tolist()):
        rows = rng.integers(count, size=batch)
        inputs = table.take(rows, axis=0)
        inputs += noise[jitter : jitter + batch]
        inputs *= masks[mask : mask + batch]
        logits = np.ascontiguousarray(learner.forward(inputs).T) + offset
        learner.backward((softmax(logits.T) - truth.take(rows, axis=0)) / batch)
        learner.step(cooling_rate(_LEARNING_RATE, step, steps), blur)
    return NetworkAverage(side_by_side([learner.network()]))
