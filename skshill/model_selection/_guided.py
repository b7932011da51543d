"""The default strategy: hawks try many moves on a surrogate, and make only the best."""

from typing import Any

import numpy as np

from skshill.model_selection import _equations as equations
from skshill.model_selection._dimensions import Floats
from skshill.model_selection._hawks import Hawks
from skshill.model_selection._space import Space
from skshill.model_selection._surrogate import Surrogate

_N_PERCHES = 8
_FLOCK_SIZE = 10
_N_LEADERS = 6
_N_MOVES = 250
# The rabbit's energy halves over this many candidates and then holds. A schedule over max_iter
# would barely start before a search ends.
_TIRING = 50
# A gain below this share of the whole search's gain counts as no change.
_TOLERANCE = 1e-3


class GuidedHawks(Hawks):
    """Harris Hawks Optimization for a fitness that is costly to learn.

    The flock is the best points so far. Each hawk has one candidate under way and takes its
    next as soon as that score is told, so no hawk waits for the end of an iteration.
    """

    default_n_hawks = 4
    min_plateau = 40

    def __init__(self, space: Space, **settings: Any) -> None:
        super().__init__(space, **settings)
        self._ordered = np.array([dimension.ordered for dimension in space.dimensions])
        self._surrogate = Surrogate(self._ordered)
        self._asked: dict[bytes, Floats] = {}
        self._scores = np.empty(0)
        self._score_to_beat = -np.inf
        self._perches = space.snap(self._latin_hypercube(max(_N_PERCHES, self.n_hawks)))

    def ask(self) -> list[Floats]:
        points = []
        limit = min(len(self._scores) + self.n_hawks, self.n_hawks * self.max_iter)
        while len(self._asked) < limit and not self.stop_reason:
            options = next(filter(len, (way() for way in self._ways())), None)
            if options is None:
                self.stop_reason = "exhausted"
            else:
                points.append(self._asked.setdefault(options[0].tobytes(), options[0].copy()))
        return points

    def tell(self, fitness: float) -> None:
        self._scores = np.append(self._scores, fitness)
        if len(self._scores) % self.n_hawks == 0:
            best = self._scores.max()
            gained = best > self._score_to_beat
            if gained:
                start = np.median(self._scores[np.isfinite(self._scores)][:_N_PERCHES])
                self._score_to_beat = best + _TOLERANCE * (best - start)
            self._end_iteration(gained=gained)

    def _ways(self) -> list[Any]:
        """Return the ways to find an untried point, in order of preference."""
        can_learn = len(set(self._scores)) > 1
        return [self._perch, self._hunt, self._roam] if can_learn else [self._perch, self._roam]

    def _perch(self) -> Floats:
        return self._untried(self._perches)

    def _roam(self) -> Floats:
        # So many draws find even the last untried point of a grid.
        shape = 200 + 20 * len(self._asked), len(self._ordered)
        return self._untried(self.space.snap(self.rng.random(shape)))

    def _hunt(self) -> Floats:
        """Return moves around the rabbit, then around the best of those, most promising first."""
        scored, pending = np.split(np.array(list(self._asked.values())), [len(self._scores)])
        self._surrogate.fit(scored, self._scores, pending)
        ranked = scored[np.argsort(-self._scores, kind="stable")]
        moves = self._screen(self._moves(ranked), ranked[:_N_LEADERS])
        if len(moves):
            moves = self._screen(np.vstack([moves[:1], self._moves(moves)]), ranked[:_N_LEADERS])
        return moves

    def _screen(self, moves: Floats, leaders: Floats) -> Floats:
        """Rank moves by expected improvement, in a ring that tightens around the leading hawks.

        Without the ring, a steep valley leaves the surrogate so unsure that it explores for ever.
        """
        moves = self._untried(moves)
        gaps = self._surrogate.gaps(leaders, moves)
        squared_distances = np.tensordot(np.where(self._ordered, 1, 0.05), gaps, axes=1)
        ring = np.exp(-squared_distances * min(len(self._scores), _TIRING) / 4).mean(axis=0)
        promise = ring * self._surrogate.expected_improvement(moves)
        return moves[np.argsort(-promise, kind="stable")]

    def _moves(self, ranked: Floats) -> Floats:
        """Move a flock of the first points by the paper's equations, with the first as the rabbit.

        The equations pull towards the origin and along one diagonal. So here the origin is the
        rabbit, and each move mirrors the axes at random: no part of the box is favoured.
        """
        rng, rabbit, flock = self.rng, ranked[0], ranked[:_FLOCK_SIZE]
        shape = _N_MOVES, len(rabbit)
        mirror = rng.choice([-1.0, 1.0], shape)
        hawks, others = flock[rng.integers(len(flock), size=(2, _N_MOVES))]
        X, X_rand, X_m, *walls = (
            mirror * (place - rabbit)
            for place in (hawks, others, equations.average_position(flock), 0, 1)
        )
        E0 = rng.uniform(-1, 1, (_N_MOVES, 1))
        E = equations.escaping_energy(E0, min(len(self._asked), _TIRING), 2 * _TIRING)
        bounds = np.minimum(*walls), np.maximum(*walls)
        step, dives = equations.move(X, X_rand, X_m, 0 * X, E, bounds, rng, per_axis=True)
        LF = 10 * equations.levy_flight(*rng.normal(size=(2, *shape)))
        step[dives] = equations.rapid_dive(step, rng.random(shape), LF)[dives]

        # Choices have no order to move along. The less energy, the likelier the rabbit's own.
        draw = rng.random(shape)
        choice = np.select([draw < abs(E) / 2, draw < abs(E)], [rng.random(shape), hawks], rabbit)
        return self.space.snap(np.where(self._ordered, rabbit + mirror * step, choice))

    def _untried(self, points: Floats) -> Floats:
        return points[np.array([point.tobytes() not in self._asked for point in points], bool)]

    def _latin_hypercube(self, n_points: int) -> Floats:
        strata = np.column_stack([self.rng.permutation(n_points) for _ in self._ordered])
        return (strata + self.rng.random(strata.shape)) / n_points
