"""Labelled data: the comparison, its splits and its metrics."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import BernoulliNB

from skshill import HHOSearchCV, PlantedAttackClassifier, ProfileLengthDetector
from skshill.attacks import MixedAttack, RandomAttack
from skshill.evaluation import NewCampaignSplit, Split, compare, detection_metrics


@pytest.fixture(scope="module")
def labelled(clean):
    """Three campaigns of 10, 20 and 30 fakes with 41 ratings, each on its own 30 items."""
    campaigns = [RandomAttack(n_fakes=n, n_fillers=11, n_targets=30) for n in (10, 20, 30)]
    return MixedAttack(campaigns, random_state=0).inject(clean)


def ids(X):
    return set(X.user_ids)


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y = rng.integers(-1, 2, 300)
    scores = (y + rng.normal(size=300)).round(1)
    flagged, known = scores > 0.5, y >= 0
    ours = detection_metrics(y, flagged, np.where(scores == scores.max(), np.inf, scores))
    for name in ("precision", "recall", "f1", "balanced_accuracy", "roc_auc", "average_precision"):
        given = scores if name in ("roc_auc", "average_precision") else flagged
        assert ours[name] == pytest.approx(
            getattr(metrics, f"{name}_score")(y[known], given[known])
        )
    assert ours["false_alarm_rate"] == flagged[y == 0].mean()


def test_silence_scores_zero_and_nan_scores_are_refused():
    assert detection_metrics([0, 1], [0, 0])["precision"] == 0
    with pytest.raises(ValueError, match="NaN"):
        detection_metrics([0, 1], [0, 0], [0, np.nan])


def test_labels_of_minus_one_and_one_do_not_hide_the_false_alarms():
    with pytest.raises(ValueError, match="-1 means unknown"):
        detection_metrics([-1, -1, 1], [1, 1, 1])


@pytest.mark.parametrize("names", [["real", "fake"], [1, 0]])
def test_detectors_and_splitters_may_name_the_attack_class_too(labelled, names):
    def run(y, **label):
        search = GridSearchCV(ProfileLengthDetector(**label), {"false_alarm_rate": [None]})
        planted = PlantedAttackClassifier(BernoulliNB(), RandomAttack(), **label)
        splits = NewCampaignSplit(3, **label)
        results = compare([search, planted], X, y, splits, verbose=0, on_error="raise", **label)
        return results.drop(columns=["fit_time", "score_time"])

    X, y = labelled
    pd.testing.assert_frame_equal(run(np.array(names)[y], pos_label=names[1]), run(y))


def test_scores_equal_cross_validations(labelled):
    X, y = labelled
    cv, model = KFold(3, shuffle=True, random_state=1), BernoulliNB(alpha=6)
    expected = cross_val_score(model, X.matrix, y, cv=cv, scoring="average_precision")
    words = np.array(["real", "fake"])[y]
    results = compare([model], X, words, cv, pos_label="fake", verbose=0)
    np.testing.assert_allclose(results["average_precision"], expected)


@pytest.mark.parametrize("search", [GridSearchCV, HHOSearchCV])
def test_a_search_tunes_on_validation_and_the_test_users_are_seen_once(labelled, spy, search):
    X, y = labelled
    split = Split(*(np.arange(start, len(y), 3) for start in range(3)))
    tuned = search(spy(), {"shortest": [0, 41]}, scoring="f1")
    (row,) = compare([tuned], X, y, [split], verbose=0).itertuples()
    assert row.best_params == '{"shortest": 41}'
    assert [ids(seen) for seen, _ in spy.fits] == [ids(X[split.train])] * 3
    assert [*map(ids, spy.tests)] == [ids(X[part]) for part in (split[1], split[1], split.test)]
    assert spy.tests[-1].user_ids.tolist() != X[split.test].user_ids.tolist()
    assert tuned.cv is None


def test_a_validation_part_can_be_cut_from_training(labelled, spy):
    X, y = labelled
    search = GridSearchCV(spy(), {"shortest": [41]})
    compare([search], X, y, 2, validation_size=0.2, verbose=0)
    (train, labels), (validation, test) = spy.fits[1], spy.tests[:2]
    assert [len(train), labels.sum(), len(validation), len(test)] == [144, 24, 36, 180]
    assert ids(train) | ids(validation) | ids(test) == ids(X)


def test_unknown_users_train_the_semi_supervised_and_are_never_scored(labelled, spy):
    class Semi(spy):
        takes_unknown_labels = True

    X, y = labelled
    y = np.where(np.arange(len(y)) % 2, y, -1)
    results = compare([spy(), Semi()], X, y, 2, verbose=0)
    assert [(labels == -1).sum() for _, labels in spy.fits] == [0, 180, 0, 180]
    assert (results["n_genuine"] + results["n_attackers"] == 90).all()


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ([([0, 1, 359], [1, 2])], "in two of its parts"),
        ((np.arange(9), np.arange(9, 20)), "For a single split"),
        (iter([]), "used up"),
    ],
)
def test_bad_splits_are_refused(labelled, splits, message):
    with pytest.raises(ValueError, match=message):
        compare([BernoulliNB()], *labelled, splits)


def test_groups_are_never_ignored(labelled):
    X, y = labelled
    with pytest.raises(ValueError, match="groups needs a splitter"):
        compare([BernoulliNB()], X, y, groups=np.arange(len(y)) // 10)


@pytest.mark.parametrize("own_groups", [False, True])
def test_new_campaigns_are_tested_whole(labelled, own_groups):
    X, y = labelled
    y = np.where(np.arange(len(y)) < 30, -1, y)
    campaign = pd.Series(np.repeat([None, "a", "b", "c"], [300, 10, 20, 30]))
    folds = list(NewCampaignSplit(3).split(X, y, campaign if own_groups else None))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(30, 360))
    for train, test in folds:
        assert len(train) + len(test) == len(y)
        assert (y[test] == 0).sum() == 90
        assert campaign[test].nunique() == 1
        assert not set(campaign[test].dropna()) & set(campaign[train])


def test_new_campaigns_expose_a_model_that_remembers_items(labelled):
    X, y = labelled
    assert compare([BernoulliNB()], X, y, 3, verbose=0)["recall"].mean() > 0.9
    assert compare([BernoulliNB()], X, y, NewCampaignSplit(3), verbose=0)["recall"].mean() < 0.3
    assert (
        cross_val_score(BernoulliNB(), X.matrix, y, cv=NewCampaignSplit(3), scoring="recall").max()
        < 0.5
    )


def test_too_few_campaigns_are_refused(labelled):
    X, y = labelled
    with pytest.raises(ValueError, match="form 2 groups"):
        compare([BernoulliNB()], X, y, NewCampaignSplit(3), groups=np.arange(len(y)) % 2)
