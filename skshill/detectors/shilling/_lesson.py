"""What the learners are given."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshill.detectors.shilling._site import Company
from skshill.detectors.shilling._sums import Floats, Ints, Mask, Table


class Users(NamedTuple):
    """Users as the learners see them."""

    company: Company
    features: Table
    #: The part of CampaignDetector's score that new users have too, as a rank in standard units.
    queue: Floats
    #: Its whole score, as a normal score.
    places: Floats

    @property
    def plain(self) -> Table:
        """What linear models see: the queue, and then the features."""
        return np.column_stack([self.queue.astype(np.float32), self.features])


class Lesson(NamedTuple):
    """The site's users, followed by any injected ones, and a verdict for each."""

    parts: list[Users]
    verdicts: Ints
    #: The accounts of campaigns that are already found.
    explained: Mask

    def gather(self, describe: Callable[[Users], NDArray[Any]]) -> NDArray[Any]:
        """Describe each part, and join the rows."""
        tables = [describe(part) for part in self.parts]
        return np.concatenate(tables) if len(tables) > 1 else tables[0]
