import numpy as np
import pytest

from skshill.evaluation import paper_split

Y = np.repeat([0, 1], [2275, 1508])


def test_parts_have_the_papers_sizes_and_share_no_user():
    split = paper_split(Y, random_state=0)
    assert [np.bincount(Y[part]).tolist() for part in split] == [[1000] * 2, [200] * 2, [1075, 308]]
    assert sorted(np.concatenate(split)) == list(range(len(Y)))


def test_position_in_a_part_does_not_give_the_label_away():
    for part in paper_split(Y, random_state=0):
        assert abs(np.corrcoef(Y[part], np.arange(len(part)))[0, 1]) < 0.15


def test_a_seed_fixes_the_split_for_any_labels():
    words = np.array(["a", "b"])[Y]
    assert np.array_equal(paper_split(Y, 0).test, paper_split(words, 0).test)
    assert set(paper_split(Y, 0).test) != set(paper_split(Y, 1).test)


@pytest.mark.parametrize("y", [Y[:3475], Y[:2275], np.arange(4500) % 3, []])
def test_other_data_is_refused(y):
    with pytest.raises(ValueError, match="two classes of more than 1,200"):
        paper_split(y)
