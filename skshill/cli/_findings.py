"""What a scan found, as the tables that the terminal, the files and the report all show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skshill._words import count
from skshill.cli._detection import Ints, Opinion
from skshill.evaluation import campaign_effects
from skshill.profiles import Levels, Profiles

_USER_COLUMNS = ["id", "score", "flag", "campaign", "reasons", "verdict"]
_CAMPAIGN_COLUMNS = [
    *("campaign", "target", "intent", "n_accounts", "start", "end", "evidence"),
    *("mean_with", "mean_without", "prediction_shift", "hit_ratio_with", "hit_ratio_without"),
]
# Reasons are written one by one, so besides the flagged users only this many get any.
_N_EXPLAINED = 1000


@dataclass
class Findings:
    X: Profiles
    #: The verdicts: 1, 0 or -1.
    y: Ints
    opinion: Opinion
    detector: str

    @cached_property
    def flags(self) -> NDArray[np.bool_]:
        return np.where(self.y < 0, self.opinion.flags, self.y == 1)

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.X.matrix.data)

    @property
    def is_open(self) -> NDArray[np.bool_]:
        """Which users are flagged and await a verdict."""
        return self.flags & (self.y < 0)

    @cached_property
    def campaigns(self) -> pd.DataFrame:
        """The detector's campaigns that verdicts have not wholly cleared, numbered from 1."""
        finder = self.opinion.finder
        if finder is None:
            return pd.DataFrame(columns=["accounts", "targets"])
        rows = finder.campaign_of_[self.flags]
        kept = finder.campaigns_.iloc[np.unique(rows[rows >= 0])]
        return kept.assign(row=kept.index).set_axis(pd.RangeIndex(1, len(kept) + 1))

    @cached_property
    def campaign_of(self) -> Ints:
        """Each user's campaign, or 0."""
        if self.campaigns.empty:
            return np.zeros(len(self.X), np.int64)
        return pd.Index(self.campaigns["row"]).get_indexer(self.opinion.finder.campaign_of_) + 1

    @cached_property
    def users(self) -> pd.DataFrame:
        """The rows of users.csv, the most suspicious first, indexed by position in ``X``."""
        order = np.argsort(-self.opinion.scores, kind="stable")
        is_explained = self.flags | (self.campaign_of > 0)
        is_explained[order[~is_explained[order] & (self.y[order] < 0)][:_N_EXPLAINED]] = True
        rows = np.flatnonzero(is_explained)
        reasons = np.full(len(order), "", object)
        reasons[rows] = self.opinion.explain(rows)
        for verdict, told in [(0, "Cleared by a verdict."), (1, "Confirmed by a verdict.")]:
            judged = rows[self.y[rows] == verdict]
            reasons[judged] = [
                f"{told} {text.removeprefix('Not flagged. ')}" for text in reasons[judged]
            ]
        columns = (
            self.X.user_ids,
            np.round(self.opinion.scores.astype(np.float64), 4),
            self.flags.astype(np.int8),
            np.array(["", *map(str, self.campaigns.index)], object)[self.campaign_of],
            reasons,
            np.array(["genuine", "attack", ""], object)[self.y],
        )
        in_order = (pd.Series(column[order], order, column.dtype) for column in columns)
        return pd.DataFrame(dict(zip(_USER_COLUMNS, in_order, strict=True)))

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The rows of campaigns.csv: one for each target of each campaign."""
        if self.campaigns.empty:
            return pd.DataFrame(columns=_CAMPAIGN_COLUMNS)
        rows = self.campaigns.explode(["targets", "mean_with", "mean_without"])
        rows = rows.rename(columns={"targets": "target"}).reset_index(names="campaign")
        effects = campaign_effects(self.X, self.campaigns).rename(
            columns={"hit_ratio_attacked": "hit_ratio_with", "hit_ratio_clean": "hit_ratio_without"}
        )
        rows = rows.join(effects, on=["campaign", "target"])[_CAMPAIGN_COLUMNS]
        return rows.astype({"mean_with": float, "mean_without": float})

    @property
    def headline(self) -> str:
        flagged = f"{self.flags.sum():,} of {count(len(self.X), 'account')} flagged"
        if not self.campaigns.empty:
            return f"{count(len(self.campaigns), 'campaign')} found: {flagged}"
        if self.flags.any():
            return flagged
        if self.opinion.finder is not None:
            return "Nothing found that amounts to a campaign"
        return "Nothing found" if self.opinion.may_flag else "Accounts ranked, none flagged"

    def title(self, number: int) -> str:
        """Return what a campaign did, in a line."""
        campaign = self.campaigns.loc[number]
        targets = campaign["targets"]
        verb = "pushed up" if campaign["intent"] == "push" else "pushed down"
        items = f"item {targets[0]}" if targets else "items that they hardly moved"
        if len(targets) > 1:
            items += f" and {count(len(targets) - 1, 'other')}"
        return f"{count(campaign['n_accounts'], 'account')} {verb} {items}"

    def period(self, number: int) -> str:
        start, end = self.campaigns.loc[number, ["start", "end"]]
        if pd.isna(start):
            return ""
        return (
            f"on {start.date()}"
            if start.date() == end.date()
            else f"from {start.date()} to {end.date()}"
        )
