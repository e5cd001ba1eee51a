"""Sparse regularisation of a graph (Bernardino et al. 2026, section 2.4)."""

from collections.abc import Callable, Mapping

from workup_training.fitting.graph import TestSet

# A function that solves the graph on the given nodes, charging each node's penalty on entry. It
# returns the share of patients who then visit each node.
Resolve = Callable[[Mapping[TestSet, float]], Mapping[TestSet, float]]

_SETTLED = 0.002  # a change in a node's share that counts as none; chosen by hand


def entry_penalty(share: float, alpha: float, q: float, *, relative: bool = False) -> float:
    """The derivative of alpha·share^q. If `relative`, a node that everyone visits is free."""
    return float(alpha * q * (share ** (q - 1) - relative))


def regularise(
    solve: Resolve,
    shares: Mapping[TestSet, float],
    alpha: float,
    q: float,
    *,
    relative: bool = False,
    rounds: int = 8,
) -> Mapping[TestSet, float]:
    """Re-solve with each node's penalty until the shares are stable; return those that remain."""
    for _ in range(rounds):
        before = shares
        shares = solve(
            {node: entry_penalty(mu, alpha, q, relative=relative) for node, mu in before.items()}
        )
        if all(node in shares and abs(shares[node] - mu) < _SETTLED for node, mu in before.items()):
            break
    return shares
