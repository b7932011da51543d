import pytest
from click.testing import CliRunner

from skshill.attacks import AverageAttack
from skshill.cli import main
from skshill.datasets import make_ratings
from skshill.io import write_ratings
from skshill.profiles import Profiles


@pytest.fixture(scope="session")
def run():
    """Run the command in this process, and check its exit code. A traceback fails the test."""

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


class Site:
    """Files of one site, whose target and first fakes have ids that try to be more than text."""

    target = "<b>=T\x1b[31m</b>"
    odd_ids = ["=cmd|calc", "<script>document.title='x'</script>", "007", "\u202eevil", "W" * 150]

    def __init__(self, folder):
        clean = make_ratings(400, 300, 16_000, random_state=0)
        X, y = AverageAttack(n_fakes=40, targets=7, random_state=0).inject(clean)
        users = [*map(str, range(400)), *self.odd_ids, *(f"fake{n}" for n in range(35))]
        items = [self.target if item == 7 else f"i{item}" for item in X.item_ids]
        self.fakes = {user for user, label in zip(users, y, strict=True) if label}
        self.clean, self.attacked = folder / "clean.csv", folder / "attacked.csv"
        write_ratings(clean, self.clean)
        self.X = Profiles(X.matrix, times=X.times, user_ids=users, item_ids=items)
        write_ratings(self.X, self.attacked)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
