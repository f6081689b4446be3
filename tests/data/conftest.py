import pytest

from cosim.data import read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """read_table on the given text or bytes."""
    path = tmp_path_factory.mktemp("tables") / "log.csv"

    def read(content, *args, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *args, **options)

    return read
