"""Compiled passes of a categorical HMM over all sequences at once.

``initial`` is a tuple, so that the number of states is known when compiling and the loops over
states unroll. ``emissions`` has one row per symbol, so that a step reads one cache line.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NEAR_UNDERFLOW = 1e-100


@njit(cache=True, fastmath=True, error_model="numpy")
def forward_backward(
    symbols: NDArray[np.int32],
    starts: NDArray[np.intp],
    initial: tuple[float, ...],
    transitions: Floats,
    emissions: Floats,
) -> tuple[float, Floats, Floats, Floats]:
    """Return the log likelihood and the expected counts of starts, transitions and emissions."""
    n = len(initial)
    longest = np.diff(starts).max()
    forward, rescales = np.empty((longest, n)), np.empty(longest)
    backward, ahead = np.empty(n), np.empty(n)
    start_counts, pair_sums = np.zeros(n), np.zeros((n, n))
    emission_counts = np.zeros_like(emissions)
    log_likelihood = 0.0

    for user in range(len(starts) - 1):
        first, length = starts[user], starts[user + 1] - starts[user]
        if length == 0:
            continue
        for t in range(length):
            symbol, total = symbols[first + t], 0.0
            for j in range(n):
                arriving = initial[j]
                if t:
                    arriving = 0.0
                    for i in range(n):
                        arriving += forward[t - 1, i] * transitions[i, j]
                ahead[j] = arriving * emissions[symbol, j]
                total += ahead[j]
            # Rescaling only near underflow saves a division and a logarithm at most steps.
            rescale = 1.0
            if total < _NEAR_UNDERFLOW or t == length - 1:
                rescale = 1 / total
                log_likelihood += np.log(total)
            rescales[t] = rescale
            for j in range(n):
                forward[t, j] = ahead[j] * rescale

        backward[:] = 1.0
        for t in range(length - 1, -1, -1):
            symbol = symbols[first + t]
            for j in range(n):
                emission_counts[symbol, j] += forward[t, j] * backward[j]
            if t == 0:
                break
            for j in range(n):
                ahead[j] = emissions[symbol, j] * backward[j] * rescales[t]
            for i in range(n):
                leaving, here = 0.0, forward[t - 1, i]
                for j in range(n):
                    leaving += transitions[i, j] * ahead[j]
                    pair_sums[i, j] += here * ahead[j]
                backward[i] = leaving
        for j in range(n):
            start_counts[j] += forward[0, j] * backward[j]
    return log_likelihood, start_counts, pair_sums * transitions, emission_counts


@njit(cache=True)
def best_paths(
    symbols: NDArray[np.int32],
    starts: NDArray[np.intp],
    log_initial: tuple[float, ...],
    log_transitions: Floats,
    log_emissions: Floats,
) -> Floats:
    """Return the log probability of each sequence's likeliest path; 0 for an empty sequence."""
    n = len(log_initial)
    log_probabilities = np.zeros(len(starts) - 1)
    best, following = np.empty(n), np.empty(n)
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        if first == end:
            continue
        for j in range(n):
            best[j] = log_initial[j] + log_emissions[symbols[first], j]
        for position in range(first + 1, end):
            for j in range(n):
                arriving = -np.inf
                for i in range(n):
                    arriving = max(arriving, best[i] + log_transitions[i, j])
                following[j] = arriving + log_emissions[symbols[position], j]
            for j in range(n):
                best[j] = following[j]
        log_probabilities[user] = best.max()
    return log_probabilities
