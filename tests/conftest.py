import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """Give the folder of a real data set by name, or skip the test where there is none."""

    def folder(name):
        root = os.environ.get("SKSHILL_DATA")
        if not root or not Path(root, name).is_dir():
            pytest.skip(f"needs real data: set SKSHILL_DATA to a folder that holds {name}/")
        return Path(root, name)

    return folder
