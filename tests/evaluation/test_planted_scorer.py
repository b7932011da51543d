import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB

from skshill.attacks import AverageAttack, MixedAttack, RandomAttack
from skshill.datasets import make_ratings
from skshill.detectors import PlantedAttackClassifier
from skshill.evaluation import planted_attack_scorer

X = make_ratings(450, 400, 18_000, random_state=0)
ATTACK = RandomAttack(attack_size=0.5, n_fillers=30, random_state=0)


def campaign(attack, rows):
    """The fakes that a scorer plants, as the estimator sees them."""
    scorer = planted_attack_scorer(attack, lambda _, seen, y: seen[y == 1].toarray().tolist())
    return scorer(DummyClassifier(), X[rows])


@pytest.mark.parametrize("data", [X, X.matrix], ids=["profiles", "sparse"])
def test_a_search_without_labels_finds_the_better_candidate(data):
    search = GridSearchCV(
        PlantedAttackClassifier(BernoulliNB(), ATTACK),
        {"estimator__binarize": [10.0, 0.0]},
        scoring=planted_attack_scorer(ATTACK),
        cv=3,
    ).fit(data)
    assert search.best_params_ == {"estimator__binarize": 0}
    assert search.best_score_ > 0.85
    assert search.score(data) > 0.85


def test_each_fold_has_one_campaign_of_its_own():
    attack = RandomAttack(n_fillers=0, random_state=0)
    folds = [campaign(attack, slice(start, start + 150)) for start in (0, 150, 300)]
    assert all(len(np.unique(fakes, axis=0)) == 1 for fakes in folds)
    assert len({np.argmax(fakes[0]) for fakes in folds}) == 3
    assert campaign(attack, slice(150)) == folds[0]
    assert campaign(attack.set_params(random_state=1), slice(150)) != folds[0]


def test_the_campaign_is_not_the_one_that_the_same_seed_trains_on():
    attacked, y = ATTACK.inject(X)
    assert campaign(ATTACK, slice(None)) != attacked[y == 1].matrix.toarray().tolist()


@pytest.mark.parametrize(
    "attack", [AverageAttack(), MixedAttack([RandomAttack(), AverageAttack()])]
)
def test_an_unseeded_scorer_is_fixed_for_all_candidates_and_workers(attack):
    detector = PlantedAttackClassifier(BernoulliNB(), ATTACK).fit(X[:300])
    scorer = planted_attack_scorer(attack, "neg_log_loss")
    copy = pickle.loads(pickle.dumps(scorer))
    assert scorer(detector, X[300:]) == scorer(detector, X[300:]) == copy(detector, X[300:])


def test_given_labels_count_beside_the_fakes():
    y = np.repeat(["bot", "human"], [50, 400])
    accuser = DummyClassifier(strategy="constant", constant="bot").fit(X.matrix, y)
    scorer = planted_attack_scorer(RandomAttack(n_fakes=50, pos_label="bot"))
    assert scorer(accuser, X, y) == pytest.approx(2 * 100 / (2 * 100 + 400))


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(ValueError, match="'attack' parameter"):
        planted_attack_scorer(RandomAttack)
    with pytest.raises(ValueError, match="f11"):
        planted_attack_scorer(RandomAttack(), "f11")
