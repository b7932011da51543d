"""Reasons that can be checked against the ratings and the verdicts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from skshill.detectors.campaigns import CampaignDetector
from skshill.detectors.shilling._links import tally
from skshill.detectors.shilling._site import DAY, Company
from skshill.detectors.shilling._sums import Floats, Ints, Mask
from skshill.preprocessing import UserFeatures
from skshill.profiles import Profiles

_MOST_ITEMS_TOLD, _MOST_FACTS_TOLD = 2, 2
# A fact is told if at most this share of the site's users is as far out, on the attackers' side.
_TELLING_SHARE = 0.25
_FACTS = {
    "Its number of ratings is {:,.0f}": "length",
    "Its mean rating is {:.2f}": "mean_rating",
    "Its items average {:.2f}": "mean_item_rating",
    "Its ratings lie {:.2f} from their items' means on average": "mean_deviation",
    "Its items have {:,.1f} raters on average": "mean_item_count",
}
_SPAN = "Its ratings span {:,.1f} days"


def tell_accounts(
    detector: CampaignDetector, campaigns: pd.DataFrame, rows: Ints
) -> dict[int, list[str]]:
    """Return, by row, sentences on those of the site's users who are in a campaign."""
    members = rows[detector.campaign_of_[rows] >= 0]
    ids = detector.evidence_.index
    names = ids[members].unique()
    # Ids may repeat, so the texts are matched by row.
    texts = dict(zip(ids.get_indexer_for(names), detector.explain(names), strict=True))
    verdicts = [
        [f"Verdicts on the campaign's accounts: {attack:,} attack and {genuine:,} genuine."]
        if attack or genuine
        else []
        for attack, genuine in zip(campaigns["n_confirmed"], campaigns["n_cleared"], strict=True)
    ]
    return {row: [texts[row], *verdicts[detector.campaign_of_[row]]] for row in members}


def tell_later(X: Profiles, row: int, campaigns: pd.DataFrame, is_generated: bool) -> Iterator[str]:
    """Say whether a new user seems generated, and which campaigns' targets they move alike."""
    stored = slice(*X.matrix.indptr[row : row + 2])
    ratings = dict(zip(X.item_ids[X.matrix.indices[stored]], X.matrix.data[stored], strict=True))
    if is_generated:
        yield f"Its {len(ratings):,} items look drawn at random, as a program would pick them."
    for campaign in campaigns.itertuples():
        targets = zip(campaign.targets, campaign.intents, campaign.mean_with, strict=True)
        for item, intent, mean in targets:
            sign = 1 if intent == "push" else -1
            if item in ratings and sign * (ratings[item] - mean) >= 0:
                yield (
                    f"It rated item {item} at {ratings[item]:g}, the target of a {intent} "
                    f"campaign of {campaign.n_accounts:,} accounts."
                )
                break


def _facts(table: UserFeatures) -> dict[str, Floats]:
    """Return plain measures of each user by their wording. They are NaN where they do not exist."""
    lengths = table["length"]
    facts = {
        wording: np.where(lengths > 0, table[name], np.nan) for wording, name in _FACTS.items()
    }
    if table.X.times is not None:
        facts[_SPAN] = np.where(lengths > 1, table["lifetime"] / DAY, np.nan)
    return {wording: values.round(9) for wording, values in facts.items()}


class Reasons:
    """Puts into words why users are suspected.

    Parameters
    ----------
    company : Company
    odds : ndarray of shape (n_site_users,)
        The site's log-odds of attack, which say on which side of each fact the attackers are.
    """

    def __init__(self, company: Company, odds: Floats) -> None:
        self._X, self._lengths = company.X, company.lengths
        self._attack, self._genuine = tally(company, "side")
        self._n_others = company.size("side")
        self._is_high: Mask = company.groups("side") % 2 == 1
        self._middle = (company.site.X.scale.lowest + company.site.X.scale.highest) / 2
        site = UserFeatures(company.site.X)
        self._facts = _facts(site if company.is_own else UserFeatures(company.X, site.population))
        self._site: dict[str, tuple[Floats, bool]] = {}
        suspects: Mask = odds >= min(0, float(np.quantile(odds, 0.95)))
        for wording, values in (self._facts if company.is_own else _facts(site)).items():
            ordered = np.sort(values[~np.isnan(values)])
            theirs = values[suspects & ~np.isnan(values)]
            if len(theirs):
                self._site[wording] = ordered, bool(np.median(theirs) >= np.median(ordered))

    def tell(self, row: int) -> list[str]:
        """Return sentences on one user."""
        if not self._lengths[row]:
            return ["It has no ratings."]
        return [*self._shared_ratings(row), *self._striking_facts(row)]

    def _shared_ratings(self, row: int) -> Iterator[str]:
        stored: Ints = np.arange(*self._X.matrix.indptr[row : row + 2])
        attack, genuine = self._attack[stored], self._genuine[stored]
        weight = attack**2 / (self._n_others[stored] + 1) * (attack > genuine)
        for place in np.argsort(-weight, kind="stable")[:_MOST_ITEMS_TOLD]:
            if weight[place] > weight.max() / 2:
                at = stored[place]
                side = "above" if self._is_high[at] else "at or below"
                yield (
                    f"It rated item {self._X.item_ids[self._X.matrix.indices[at]]} at "
                    f"{self._X.matrix.data[at]:g}; other accounts that rated it {side} "
                    f"{self._middle:g}: {self._n_others[at]:,.0f}, of which {attack[place]:,.0f} "
                    f"confirmed as attack and {genuine[place]:,.0f} as genuine."
                )

    def _striking_facts(self, row: int) -> list[str]:
        found = []
        for wording, (ordered, is_high) in self._site.items():
            value = self._facts[wording][row]
            if not np.isnan(value):
                below = np.searchsorted(ordered, value, "left" if is_high else "right")
                share = (len(ordered) - below if is_high else below) / len(ordered)
                users = "users with several ratings" if wording == _SPAN else "users"
                rank = f"{share:.1%} of {users} are at least as {'high' if is_high else 'low'}"
                found.append((share, f"{wording.format(value)} ({rank})."))
        found.sort()
        telling = [fact for fact in found if fact[0] <= _TELLING_SHARE] or found[:1]
        return [text for _, text in telling[:_MOST_FACTS_TOLD]]
