import pytest

import safari
from support.investigations import write_log


@pytest.fixture
def invoice_run(tmp_path):
    return safari.load(write_log(tmp_path / "run.jsonl"))[0]
