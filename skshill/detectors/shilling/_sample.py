"""Learning from verdicts that are a sample of the site."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from skshill.detectors.shilling._lesson import Lesson, Users
from skshill.detectors.shilling._links import link_features, spread
from skshill.detectors.shilling._models import (
    Bag,
    Folds,
    Logistic,
    fit_items,
    fit_trees,
    likeliest_fit,
)
from skshill.detectors.shilling._shift import Shift
from skshill.detectors.shilling._site import Company, Floats, Ints, Mask
from skshill.detectors.shilling._traits import Traits

# Trees and item weights join in once each class has this many verdicts.
_PLENTY = 50
# The log-odds for a step along the queue that is expected before any verdict, and how firmly.
_QUEUE_SLOPE, _QUEUE_PENALTY = 0.7, 10
# Each of these penalties is raised tenfold, up to three times, while the evidence says so.
_LINK_PENALTY, _MOST_TRAIT_PENALTY = 3, 100
_CAUTIONS = (1, 10, 100, 1000)
_OPINION_PENALTY = 10
_N_HOPS, _HOP_SHARE = 2, 0.7
_LEAST_BELIEF = 1e-4
_FEW_ACCUSED = 0.01
# The share of later attackers who are taken to be of new campaigns, and below which it is ignored.
_MOST_STRANGERS, _FEWEST_STRANGERS = 0.8, 0.05


class SampleLearner:
    """Stacks several models, and adjusts the result to the unlabelled users.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users,)
        Log-odds, out of fold for labelled users.
    n_added : float
        How many more attackers the unlabelled users hold than the labelled ones would suggest.
    restraint : float
        What is taken off all log-odds because the verdicts' share of attackers is not credible.
    """

    def __init__(self, lesson: Lesson, traits: Traits) -> None:
        verdicts, site = lesson.verdicts, lesson.parts[0]
        self._penalty = min((verdicts >= 0).sum() ** 0.6, _MOST_TRAIT_PENALTY)
        opinions = self._fit_models(lesson)
        familiar = self._fit_stack(lesson, opinions)
        chances = expit(familiar)
        separation = _separation(chances[verdicts == 1], chances[verdicts == 0])
        self._fit_stranger(lesson, traits, separation)

        n_users, queue = len(site.traits), lesson.gather(lambda users: users.queue)
        # Users who are set aside say nothing about how fair the sample is.
        open_ = ~lesson.explained
        self._beliefs = _pass_on(site.company, opinions[:n_users, 0], open_[:n_users])
        signs = np.column_stack([opinions[:, 0], queue, lesson.gather(self._passed_belief)])
        self._shift = Shift.fit(familiar[open_], signs[open_], verdicts[open_])
        odds = self._shift.apply(familiar, signs)
        unjudged = open_ & (verdicts < 0)
        self.n_added = (expit(odds) - chances)[unjudged].sum()
        self.restraint = _restraint(odds[unjudged], separation)

        self.fitted = odds[:n_users] - self.restraint
        if lesson.explained.any():
            # The models do not know that the search for campaigns has passed the others over.
            passed = open_ & (verdicts >= 0)
            found, expected = verdicts[passed].sum(), chances[passed].sum()
            self.fitted += min(np.log((found + 0.5) / (expected + 0.5)), 0)

    def log_odds(self, users: Users) -> Floats:
        """Score users who are not on the site."""
        inputs = users.plain, _sides(users.company), users.traits
        opinions = np.column_stack(
            [bag.log_odds(rows) for bag, rows in zip(self._bags, inputs, strict=False)]
        )
        odds = self._stack.decision_function(self._stacked(opinions, link_features(users.company)))
        if self._strangers > _FEWEST_STRANGERS:
            strange = self._stranger.decision_function(users.traits)
            odds = np.logaddexp(
                odds + np.log1p(-self._strangers), strange + np.log(self._strangers)
            )
        signs = np.column_stack([opinions[:, 0], users.queue, self._passed_belief(users)])
        return self._shift.apply(odds, signs) - self.restraint

    def _fit_models(self, lesson: Lesson) -> Floats:
        """Return each model's out-of-fold log-odds. The first is linear and names no item."""
        traits = lesson.gather(lambda users: users.traits)
        plain = lesson.gather(lambda users: users.plain)
        folds, is_queue = Folds(traits, lesson.verdicts), np.arange(plain.shape[1]) == 0
        prior = _QUEUE_SLOPE * is_queue
        penalties = [np.where(is_queue, _QUEUE_PENALTY, self._penalty * n) for n in _CAUTIONS]
        _, penalty = likeliest_fit(plain[folds.rows], folds.y, folds.weights, penalties, prior)
        inputs: list[tuple[Any, Any]] = [
            (partial(Logistic.fit, penalty=penalty, prior=prior), plain)
        ]
        by_class = [folds.of_row[lesson.verdicts == label] for label in (0, 1)]
        if all(len(dealt) >= _PLENTY and np.ptp(dealt) for dealt in by_class):
            sides = sparse.vstack([_sides(users.company) for users in lesson.parts], "csr")
            inputs.append((fit_items, sides))
            # Trees could tell injected users by the mere fact that they are not on the site.
            if len(lesson.parts) == 1:
                inputs.append((fit_trees, traits))
        self._bags = [Bag(fit, rows, folds) for fit, rows in inputs]
        return np.column_stack(
            [bag.log_odds(rows, folds) for bag, (_, rows) in zip(self._bags, inputs, strict=True)]
        )

    def _fit_stack(self, lesson: Lesson, opinions: Floats) -> Floats:
        """Weigh the models and the links, starting from the models' mean."""
        links = lesson.gather(lambda users: link_features(users.company))
        self._units = links.mean(axis=0), links.std(axis=0) + 0.01
        table, known = self._stacked(opinions, links), lesson.verdicts >= 0
        is_model = np.arange(table.shape[1]) < len(self._bags)
        penalties = [np.where(is_model, _OPINION_PENALTY, _LINK_PENALTY * n) for n in _CAUTIONS]
        self._stack, _ = likeliest_fit(
            table[known], lesson.verdicts[known], 1, penalties, is_model / is_model.sum()
        )
        return self._stack.decision_function(table)

    def _fit_stranger(self, lesson: Lesson, traits: Traits, separation: float) -> None:
        """Learn how a new campaign's first account looks: as attackers do without each other."""
        site = lesson.parts[0].company.site
        attackers, genuine = (site.verdicts == label for label in (1, 0))
        # The better the known attackers are told, the more of that is owed to knowing them.
        can_part = attackers.any() and site.X.lengths[genuine].any()
        self._strangers = _MOST_STRANGERS * separation**2 * can_part
        if self._strangers > _FEWEST_STRANGERS:
            apart = [traits.describe_apart(site, attackers), *(u.traits for u in lesson.parts[1:])]
            # Genuine users are shown on both sites, or the model would just tell the sites apart.
            table = np.concatenate([traits.fitted[genuine], *apart])
            folds = Folds(table, np.pad(lesson.verdicts, (genuine.sum(), 0)))
            weights = folds.weights / np.where(folds.y, 1, 2)
            self._stranger = Logistic.fit(table[folds.rows], folds.y, weights, self._penalty)

    def _stacked(self, opinions: Floats, links: Floats) -> Floats:
        return np.column_stack([opinions, (links - self._units[0]) / self._units[1]])

    def _passed_belief(self, users: Users) -> Floats:
        return logit(spread(users.company, self._beliefs).clip(_LEAST_BELIEF, 1 - _LEAST_BELIEF))


def _separation(attackers: Floats, genuine: Floats) -> float:
    """Return the gap between the classes' mean probabilities, less two standard errors."""
    error = np.sqrt(attackers.var() / len(attackers) + genuine.var() / len(genuine))
    return max(attackers.mean() - genuine.mean() - 2 * error, 0)


def _restraint(odds: Floats, separation: float) -> float:
    """Keep a weak model from accusing much of the site because many verdicts were "attack"."""
    if (odds > 0).sum() <= max(separation, _FEW_ACCUSED) * len(odds):
        return 0.0
    return float(np.quantile(odds, 1 - separation**2, method="higher")) + 1e-6


def _sides(company: Company) -> sparse.csr_array:
    """Return which of the site's items each user rated on which side, over the root of how many."""
    weights = np.repeat(np.maximum(company.lengths, 1) ** -0.5, company.lengths)
    columns, starts = company.groups("side").astype(np.int32), company.X.matrix.indptr
    sides = sparse.csr_array(
        (weights, columns, starts.astype(np.int32)), (len(company.X), 2 * company.X.shape[1])
    )
    return sides[:, : 2 * company.site.X.shape[1]]


def _pass_on(company: Company, general: Floats, compared: Mask) -> Floats:
    """Spread verdicts, and suspicion that rests on no particular item, to fellow raters."""
    verdicts: Ints = company.site.verdicts
    signs = general[:, None]
    shift = Shift.fit(general[compared], signs[compared], verdicts[compared])
    own = passed = expit(shift.apply(general, signs))
    for _ in range(_N_HOPS):
        heard = spread(company, np.where(verdicts < 0, passed, verdicts))
        passed = _HOP_SHARE * heard + (1 - _HOP_SHARE) * own
    return np.where(verdicts < 0, passed, verdicts)
