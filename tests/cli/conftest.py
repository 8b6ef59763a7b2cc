import pytest

from support.investigations import write_log


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "logs" / "run.jsonl")
