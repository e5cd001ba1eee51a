"""Which node to open next: Algorithm 2 and Equation 6 of Bernardino et al. 2026."""

from collections.abc import Callable, Iterator

import numpy as np

from workup.arrays import Bools, Floats
from workup_training.fitting import Target, TestSet, as_mask, as_set
from workup_training.methods.papers.evidence import Logits, error_costs
from workup_training.methods.papers.induction import Induction, single_tests

Heuristic = Callable[[list[TestSet]], Floats]

# Equation 6 is a mean over patients. It is estimated on a sample, sized to give about this many
# logits for each set of tests.
_LOGITS = 2000
_CACHED_CELLS = 150_000  # a batch of this size stays in the processor's cache
_LEAST_IMPROVEMENT = 1e-4  # the gain in the root's value that resets the patience


def explore(induction: Induction, heuristic: Heuristic | None, seed: int) -> Iterator[TestSet]:
    """Open the root, and then the most promising neighbour each time.

    With no heuristic, open a random neighbour.
    """
    rng = np.random.default_rng(seed)
    frontier = {as_set(induction.space.root): 0.0}
    while frontier:
        nodes = list(frontier)
        chosen = (
            max(nodes, key=frontier.__getitem__) if heuristic else nodes[rng.integers(len(nodes))]
        )
        del frontier[chosen]
        induction.open(chosen)
        yield chosen
        children = (move.child for move in single_tests(induction.space, chosen).values())
        if fresh := [c for c in children if c not in frontier and c not in induction.nodes]:
            promise = heuristic(fresh).tolist() if heuristic else [0.0] * len(fresh)
            frontier.update(zip(fresh, promise, strict=True))


def open_nodes(induction: Induction, opening: Iterator[TestSet], most: int, patience: int) -> None:
    """Stop at `most` nodes, or once the last `patience` have added nothing to the root's value."""
    root, best, improved = as_set(induction.space.root), -np.inf, 0
    for count, _ in enumerate(opening, 1):
        if (value := induction.nodes[root].value.mean()) > best + _LEAST_IMPROVEMENT:
            best, improved = value, count
        if count >= most or count - improved >= patience:
            return


class SampledReturn:
    """Equation 6: the mean return if each patient were sent to the best of a few supersets."""

    def __init__(self, evidence: Logits, target: Target, samples: int, seed: int) -> None:
        self._space, self._target, self._samples = evidence.space, target, samples
        self._rng = np.random.default_rng(seed)
        rows = self._rng.permutation(len(evidence.labels))[
            : max(_LOGITS // len(evidence.base), 300)
        ]
        self._labels = evidence.labels[rows]
        self._base = evidence.base[:, rows, None].astype(np.float32)
        self._parts = evidence.parts[:, rows].astype(np.float32)

    def __call__(self, nodes: list[TestSet]) -> Floats:
        masks = np.array([as_mask(node, self._space.tests) for node in nodes])
        batches = -(-len(nodes) * self._samples * self._base.size // _CACHED_CELLS)
        pieces = np.array_split(self.supersets(masks), min(batches, len(nodes)))
        return np.concatenate([self.best_returns(piece) for piece in pieces])

    def supersets(self, masks: Bools) -> Bools:
        """(nodes, samples, T). Sizes run evenly from the node's own to the largest useful one."""
        space, shape = self._space, (len(masks), self._samples, self._space.tests)
        # Tests that cost more than the worst mistake cannot be any patient's best.
        affordable = self._target.losses.max() * self._target.error_price
        useful = np.searchsorted(np.sort(space.tariff.least).cumsum(), affordable, side="right")
        most = np.minimum((~masks).sum(axis=1), space.room(masks)).clip(0, useful)
        extra = np.floor(np.arange(self._samples) / self._samples * (most[:, None] + 1))
        turn = (self._rng.random(shape) + masks[:, None]).argsort(axis=2).argsort(axis=2)
        return space.closed(masks[:, None] | (turn < extra[:, :, None]))

    def best_returns(self, supersets: Bools) -> Floats:
        sets = supersets.transpose(1, 0, 2).reshape(-1, self._space.tests)
        logits = self._parts @ sets.T.astype(np.float32) + self._base
        spend = self._space.tariff.total(sets) / self._target.error_price
        costs = error_costs(logits, self._labels, self._target.losses) + spend.astype(np.float32)
        least = np.ascontiguousarray(costs.T).reshape(-1, len(supersets), len(costs)).min(axis=0)
        returns: Floats = 1 - least.mean(axis=1, dtype=float)
        return returns
