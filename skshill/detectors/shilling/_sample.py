"""Learning from verdicts that are a sample of the site."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from skshill.detectors.shilling._features import Features
from skshill.detectors.shilling._guards import (
    MOST_LOOKALIKES,
    Halves,
    is_biased,
    restraint,
    separation,
)
from skshill.detectors.shilling._lesson import Lesson, Users
from skshill.detectors.shilling._links import link_features
from skshill.detectors.shilling._models import Bag, Folds, fit_items, fit_trees, likeliest
from skshill.detectors.shilling._shift import Shift
from skshill.detectors.shilling._site import Company
from skshill.detectors.shilling._strangers import fit_strangers
from skshill.detectors.shilling._sums import Floats, Ints, Mask, Table, exact

# Trees and item weights join in once each class has this many verdicts.
_PLENTY = 50
# The log-odds for a step along the queue that is expected before any verdict, and how firmly.
_QUEUE_SLOPE, _QUEUE_PENALTY = 0.7, 10
# Each of these penalties is raised tenfold, up to three times, while the evidence says so.
_LINK_PENALTY, _MOST_FEATURE_PENALTY = 3, 100
_CAUTIONS = (1, 10, 100, 1000)
_OPINION_PENALTY = 10


class SampleLearner:
    """Stacks several models, and adjusts the result to the unlabelled users.

    Verdicts on the ``head`` of the queue still link users, but say nothing of the whole site.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users,)
        Log-odds, out of fold for labelled users.
    is_biased : bool
        Whether the verdicts have turned out to be no sample.
    is_calibrated : bool
        False where the verdicts' share of attackers is not credible.
    """

    def __init__(self, lesson: Lesson, head: Mask, features: Features) -> None:
        verdicts, n_users = np.where(head, -1, lesson.verdicts), len(features.fitted)
        n_attackers = (verdicts == 1).sum()
        self._penalty = min((verdicts >= 0).sum() ** 0.6, _MOST_FEATURE_PENALTY)
        table = lesson.gather(lambda users: users.features)
        folds = Folds(table, verdicts)
        opinions = self._fit_models(lesson, verdicts, folds)
        familiar = self._fit_stack(lesson, opinions, folds)
        gap = separation(familiar, verdicts)
        # The better the known attackers are told, the more of that is owed to knowing them.
        self._strangers = fit_strangers(lesson, features, folds, self._penalty, weight=gap**2)

        # Users who are set aside say nothing about how fair the sample is.
        open_, queue = ~lesson.explained & ~head, lesson.gather(lambda users: users.queue)
        signs = np.column_stack([opinions[:, 0], queue])
        self._shift = Shift.fit(familiar[open_], signs[open_], verdicts[open_])
        odds = self._shift.apply(familiar, signs)
        lengths = lesson.gather(lambda users: users.company.lengths)
        is_short = lengths <= np.median(lengths)
        means = lesson.gather(lambda users: users.company.mean(users.company.ratings))
        halves = Halves(is_short[open_], (means > np.median(means))[open_])
        measures = (each[open_] for each in (queue, *table.T))
        self.is_biased = is_biased(
            odds[open_], familiar[open_], measures, halves, verdicts[open_], n_attackers
        )

        # Flags in the head need vouching too, and its own verdicts are the ones to do that.
        strata, rest = is_short + 2 * head, ~lesson.explained
        self._offset = -restraint(
            odds[rest], strata[rest], lesson.verdicts[rest], MOST_LOOKALIKES * gap * n_attackers
        )
        self.is_calibrated = not self._offset
        self.fitted = odds[:n_users] + self._offset
        if not open_.all():
            # The models do not know that the search for campaigns has passed the others over.
            passed = open_ & (verdicts >= 0)
            found, expected = verdicts[passed].sum(), expit(familiar[passed]).sum()
            self.fitted += min(np.log((found + 0.5) / (expected + 0.5)), 0)

    def log_odds(self, users: Users) -> Floats:
        """Score users who are not on the site."""
        inputs = users.plain, _sides(users.company), users.features
        opinions = np.column_stack(
            [bag.log_odds(rows) for bag, rows in zip(self._bags, inputs, strict=False)]
        )
        odds = self._stack.log_odds(self._stacked(opinions, link_features(users.company)))
        if self._strangers is not None:
            odds = np.logaddexp(odds, self._strangers.decision_function(users.features))
        signs = np.column_stack([opinions[:, 0], users.queue])
        return self._shift.apply(odds, signs) + self._offset

    def _fit_models(self, lesson: Lesson, verdicts: Ints, folds: Folds) -> Floats:
        """Return each model's out-of-fold log-odds. The first is linear and names no item."""
        plain = lesson.gather(lambda users: users.plain)
        is_queue = np.arange(plain.shape[1]) == 0
        prior = _QUEUE_SLOPE * is_queue
        penalties = [np.where(is_queue, _QUEUE_PENALTY, self._penalty * n) for n in _CAUTIONS]
        inputs: list[tuple[Any, Any]] = [(likeliest(plain, folds, penalties, prior), plain)]
        by_class = [folds.of_row[verdicts == label] for label in (0, 1)]
        if all(len(dealt) >= _PLENTY and np.ptp(dealt) for dealt in by_class):
            sides = sparse.vstack([_sides(users.company) for users in lesson.parts], "csr")
            inputs.append((fit_items, sides))
            # Trees could tell injected users by the mere fact that they are not on the site.
            if len(lesson.parts) == 1:
                inputs.append((fit_trees, plain[:, 1:]))
        self._bags = [Bag(fit, rows, folds) for fit, rows in inputs]
        return np.column_stack(
            [bag.log_odds(rows, folds) for bag, (_, rows) in zip(self._bags, inputs, strict=True)]
        )

    def _fit_stack(self, lesson: Lesson, opinions: Floats, folds: Folds) -> Floats:
        """Weigh the models and the links, starting from the models' mean."""
        links = lesson.gather(lambda users: link_features(users.company))
        means, deviations = np.array([(each.mean(), each.std()) for each in map(exact, links.T)]).T
        self._units = means.astype(np.float32), deviations.astype(np.float32) + 0.01
        table = self._stacked(opinions, links)
        is_model = np.arange(table.shape[1]) < len(self._bags)
        penalties = [np.where(is_model, _OPINION_PENALTY, _LINK_PENALTY * n) for n in _CAUTIONS]
        self._stack = Bag(
            likeliest(table, folds, penalties, is_model / is_model.sum()), table, folds
        )
        return self._stack.log_odds(table, folds)

    def _stacked(self, opinions: Floats, links: Table) -> Table:
        standard = (links - self._units[0]) / self._units[1]
        return np.column_stack([opinions.astype(np.float32), standard])


def _sides(company: Company) -> sparse.csr_array:
    """Return which of the site's items each user rated on which side, over the root of how many."""
    weights = np.repeat(np.maximum(company.lengths, 1) ** -0.5, company.lengths)
    columns, starts = company.groups("side").astype(np.int32), company.X.matrix.indptr
    sides = sparse.csr_array(
        (weights, columns, starts.astype(np.int32)), (len(company.X), 2 * company.X.shape[1])
    )
    return sides[:, : 2 * company.site.X.shape[1]]
