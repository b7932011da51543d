"""report.html."""

from collections import defaultdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skshill._words import count
from skshill.cli._charts import bars, timeline
from skshill.cli._files import moment
from skshill.cli._findings import Findings
from skshill.cli._terminal import visible

# The page stays small enough to mail. The CSV files have the rest.
_MOST_CAMPAIGNS, _MOST_TARGETS, _MOST_ACCOUNTS, _QUEUE_LENGTH = 20, 4, 100, 25


def render_report(findings: Findings, reading: list[tuple[str, list[str]]]) -> str:
    """Return the page. ``reading`` has each input's name, and the notes on how it was read."""
    environment = Environment(
        loader=PackageLoader("skshill.cli"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
    )
    environment.globals.update(count=count, is_known=pd.notna)
    users, y = findings.users, findings.y
    queue = users[y[users.index] < 0].head(_QUEUE_LENGTH)
    finder = findings.opinion.finder
    return environment.get_template("report.html").render(
        findings=findings,
        n_flagged=findings.flags.sum(),
        n_open=findings.is_open.sum(),
        n_confirmed=(y == 1).sum(),
        n_cleared=(y == 0).sum(),
        n_outside=(findings.flags & (findings.campaign_of == 0)).sum(),
        n_set_aside=0 if finder is None else len(finder.campaigns_) - len(findings.campaigns),
        campaigns=_campaigns(findings),
        queue=queue.assign(n_ratings=findings.X.lengths[queue.index]).to_dict("records"),
        reading=reading,
        version=version("skshill"),
    )


def _campaigns(findings: Findings) -> list[dict[str, Any]]:
    shown = findings.targets[findings.targets["campaign"] <= _MOST_CAMPAIGNS]
    shown = shown.groupby("campaign").head(_MOST_TARGETS)
    ratings = _ratings_of(findings, shown["target"].unique())
    members = findings.users[findings.campaign_of[findings.users.index] > 0]
    return [
        _campaign(
            findings,
            number,
            shown[shown["campaign"] == number],
            ratings.assign(is_campaign=findings.campaign_of[ratings["user"]] == number),
            members[findings.campaign_of[members.index] == number],
        )
        for number in findings.campaigns.index[:_MOST_CAMPAIGNS]
    ]


def _ratings_of(findings: Findings, item_ids: Any) -> pd.DataFrame:
    """Return the ratings of some items, with each user as a position in ``X``."""
    X = findings.X
    stored = np.flatnonzero(pd.Index(X.item_ids).isin(item_ids)[X.matrix.indices])
    return pd.DataFrame(
        {
            "user": np.searchsorted(X.matrix.indptr, stored, side="right") - 1,
            "item": pd.Categorical(X.item_ids[X.matrix.indices[stored]]),
            "rating": X.matrix.data[stored],
            "time": np.nan if X.times is None else X.times[stored],
        }
    )


def _campaign(
    findings: Findings,
    number: int,
    targets: pd.DataFrame,
    ratings: pd.DataFrame,
    members: pd.DataFrame,
) -> dict[str, Any]:
    X, summary = findings.X, findings.campaigns.loc[number]
    accounts = members.head(_MOST_ACCOUNTS)
    accounts = accounts.assign(n_ratings=X.lengths[accounts.index])
    votes = _votes(
        ratings[ratings["item"].isin(targets["target"]) & ratings["user"].isin(accounts.index)]
    )
    return {
        **summary,
        "number": number,
        "title": findings.title(number),
        "period": findings.period(number),
        "n_targets": len(summary["targets"]),
        "n_confirmed": (members["verdict"] == "attack").sum(),
        "n_cleared": (members["verdict"] == "genuine").sum(),
        "targets": [
            target | _charts(ratings[ratings["item"] == target["target"]], findings)
            for target in targets.to_dict("records")
        ],
        "accounts": [
            account | {"votes": votes[row]} for row, account in accounts.to_dict("index").items()
        ],
    }


def _charts(ratings: pd.DataFrame, findings: Findings) -> dict[str, Any]:
    X = findings.X
    return {
        "n_ratings": len(ratings),
        "n_campaign": ratings["is_campaign"].sum(),
        "bars": bars(ratings, findings.levels),
        "timeline": None if X.times is None else timeline(ratings, findings.levels),
    }


def _votes(ratings: pd.DataFrame) -> dict[int, list[dict[str, Any]]]:
    """Return each user's ratings, as the page shows them."""
    votes = defaultdict(list)
    for vote in ratings.itertuples():
        when = "" if np.isnan(vote.time) else f"{moment(vote.time):%Y-%m-%d %H:%M}"
        votes[vote.user].append({"item": vote.item, "rating": f"{vote.rating:g}", "when": when})
    return votes
