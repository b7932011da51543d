import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file exactly as given, and give its path."""

    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write
