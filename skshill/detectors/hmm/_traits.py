"""What the evidence cut knows of a user. None of it depends on the value of a rating."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshill.detectors._calibration import conformal_threshold
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._sequences import Sequences

# A profile of this length has its mismatch half believed.
_SHORT_PROFILE = 5
# One fitted user in this many, and no more than a few, may lie beyond each limit. Otherwise a
# single eccentric would raise it for everyone. With fewer users than this, the limits are widened.
_USERS_PER_OUTLIER, _MOST_OUTLIERS = 1000, 5


class Traits(NamedTuple):
    """How users match the HMM.

    ``mismatch`` is minus the log of the matching degree. ``coherence`` is the log of the matching
    degree over what the items' popularity alone gives: how well the items belong together.
    """

    mismatch: Floats
    coherence: Floats
    lengths: NDArray[np.intp]

    @classmethod
    def of(cls, sequences: Sequences, matching_degrees: Floats, popularity: Floats) -> Self:
        """Describe users, given each symbol's share of all ratings as ``popularity``."""
        lengths, mismatch = sequences.lengths, -np.log(matching_degrees)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        rarity = np.bincount(owners, -np.log(popularity)[sequences.symbols], len(lengths))
        return cls(mismatch, rarity / np.maximum(lengths, 1) - mismatch, lengths)

    def coordinates(self) -> Floats:
        """Return what Ward_p clusters, of shape (n_users, 3)."""
        return np.column_stack([self.mismatch, self.coherence, np.log(np.maximum(self.lengths, 1))])

    def oddity(self, usual_mismatch: float) -> Floats:
        """Return the two signs of a lone fake, of shape (n_users, 2), weighted by length."""
        belief = self.lengths / (self.lengths + _SHORT_PROFILE)
        incoherence = -self.coherence * np.sqrt(self.lengths)
        return np.column_stack([(self.mismatch - usual_mismatch) * belief, incoherence])


class Limits(NamedTuple):
    """How odd a user may be who is in no campaign."""

    usual_mismatch: float
    highest: Floats
    spread: Floats

    @classmethod
    def of(cls, fitted: Traits, held_out: Traits, genuine: NDArray[np.bool_]) -> Self:
        """Set the limits by the ``genuine`` users, as fitted and as they would look if new."""
        usual = float(np.median(fitted.mismatch[genuine]))
        oddity = np.maximum(fitted.oddity(usual), held_out.oddity(usual))[genuine]
        rate = (1 + min(len(oddity) // _USERS_PER_OUTLIER, _MOST_OUTLIERS)) / len(oddity)
        margin = max(np.log(_USERS_PER_OUTLIER / len(oddity)) / 2, 0.1)
        spread = spread_of(oddity)
        return cls(usual, conformal_threshold(oddity, rate).clip(0) + margin * spread, spread)

    def excess(self, traits: Traits) -> Floats:
        """Return by how many standard deviations each user is beyond the nearer limit."""
        return ((traits.oddity(self.usual_mismatch) - self.highest) / self.spread).max(axis=1)


def spread_of(values: Floats) -> Floats:
    """Return each column's standard deviation, or 1 where there is only rounding noise."""
    spread = values.std(axis=0)
    return np.where(spread > 1e-9, spread, 1.0)
