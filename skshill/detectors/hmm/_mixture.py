"""Telling the fakes among a target's voters from its genuine admirers, by their coordinates."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit
from scipy.stats import multivariate_t

from skshill.detectors.hmm._passes import Floats

_DEGREES_OF_FREEDOM = 5
# In standard deviations of all users. Without it, fakes of one fixed length would have no width.
_NARROWEST = 0.03
# How many of the target's other raters the site's users as a whole count for.
_PRIOR_RATERS = 20
_N_PASSES = 20


class Cloud(NamedTuple):
    """A heavy-tailed distribution of users' coordinates."""

    centre: Floats
    shape: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> Self:
        """Fit to weighted points."""
        centre = np.average(points, axis=0, weights=weights)
        shape = (points - centre).T * weights @ (points - centre) / weights.sum()
        return cls(centre, shape + _NARROWEST**2 * np.eye(len(centre)))

    def updated(self, points: Floats) -> "Cloud":
        """Return the cloud of ``points``, leaning on this one where they are few."""
        weights = np.append(_PRIOR_RATERS, np.ones(len(points)))
        centre, shape = Cloud.of(np.vstack([self.centre, points]), weights)
        return Cloud(centre, shape + self.shape * _PRIOR_RATERS / weights.sum())

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at each point."""
        return np.atleast_1d(multivariate_t.logpdf(points, *self, df=_DEGREES_OF_FREEDOM))


class Mixture(NamedTuple):
    """The fake and the genuine voters of one vote."""

    fake: Cloud
    genuine: Cloud
    n_fake: float
    n_genuine: float

    @classmethod
    def of(cls, voters: Floats, beliefs: Floats, genuine: Cloud) -> Self:
        """Fit by EM, from first ``beliefs`` of which voters are fake."""
        for _ in range(_N_PASSES):
            n_fake = beliefs.sum()
            mixture = cls(Cloud.of(voters, beliefs), genuine, n_fake, len(voters) - n_fake)
            beliefs = expit(mixture.log_odds(voters))
        return mixture

    @property
    def relative_width(self) -> float:
        """The width of the fakes' cloud over the genuine one's, as a geometric mean of axes."""
        volumes = np.linalg.det(self.fake.shape) / np.linalg.det(self.genuine.shape)
        return volumes ** (0.5 / len(self.fake.centre))

    def log_odds(self, points: Floats, n_more_genuine: int = 0) -> Floats:
        """Return the log odds that users at ``points`` are fakes, given that they cast the vote.

        Adding the item's other raters as ``n_more_genuine`` asks only that they rated the item.
        """
        prior = np.log((self.n_fake + 1) / (self.n_genuine + n_more_genuine + 1))
        return prior + self.fake.log_density(points) - self.genuine.log_density(points)
