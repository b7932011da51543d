"""Who stands accused, and of which campaign."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skshill.detectors.campaigns._ballots import Floats, Ints, Vote
from skshill.detectors.campaigns._targets import SHARED

SMALLEST_CAMPAIGN = 3
# A vote adds to an earlier campaign if this share of its accounts are in it.
OVERLAP = 0.15


@dataclass
class Campaign:
    """Accounts, the votes that gave them away, and the strongest evidence."""

    accounts: Ints
    votes: list[Vote]
    evidence: float


class Ledger:
    """The findings about users who have ``lengths`` ratings.

    Attributes
    ----------
    campaigns : list of Campaign
    campaign_of : ndarray of shape (n_users,)
    beliefs : ndarray of shape (n_users,)
        The probability of being one of a campaign's accounts, for those who cast its vote.
    near_misses : ndarray of shape (n_users,)
        The evidence of the strongest unproven vote that the user cast as one of a united group.
    votes : set of Vote
        Those that were entered.
    n_ratings : int
        How many the accused hold.
    """

    def __init__(self, lengths: Ints) -> None:
        self._lengths, self.n_ratings = lengths, 0
        self.campaigns: list[Campaign] = []
        self.votes: set[Vote] = set()
        self.campaign_of = np.full(len(lengths), -1)
        self.beliefs, self.near_misses = np.zeros(len(lengths)), np.zeros(len(lengths))

    def is_known(self, voters: Ints) -> bool:
        """Say if most of one campaign is among ``voters``, and too few others to add to it."""
        owners = self.campaign_of[voters]
        overlaps = np.bincount(owners[owners >= 0], minlength=1)
        size = len(self.campaigns[overlaps.argmax()].accounts) if overlaps.any() else 0
        return bool(overlaps.max() >= SHARED * size and (owners < 0).sum() < OVERLAP * size)

    def enter(self, vote: Vote, voters: Ints, log_odds: Floats, evidence: float) -> Ints:
        """Start a campaign or add the vote to one, and return the users who are newly accused."""
        self.votes.add(vote)
        accused = voters[log_odds > 0]
        owners = self.campaign_of[accused]
        new, overlaps = accused[owners < 0], np.bincount(owners[owners >= 0], minlength=1)
        number = int(overlaps.argmax())
        if overlaps[number] < max(OVERLAP * len(accused), 2):
            if len(new) < SMALLEST_CAMPAIGN:
                return new[:0]
            number = len(self.campaigns)
            self.campaigns.append(Campaign(new[:0], [], evidence))
        campaign = self.campaigns[number]
        campaign.evidence = max(campaign.evidence, evidence)
        # A few who skipped the campaign's other targets are more likely this one's admirers.
        if self.is_known(accused):
            return new[:0]

        campaign.accounts = np.union1d(campaign.accounts, new)
        campaign.votes.append(vote)
        self.campaign_of[new] = number
        self.beliefs[voters] = np.maximum(self.beliefs[voters], expit(log_odds))
        self.n_ratings += self._lengths[new].sum()
        return new
