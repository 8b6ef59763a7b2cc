import pytest

from support.investigations import INVOICE, write_log


@pytest.fixture
def night(tmp_path):
    """Twelve runs that differ in their task."""
    for number in range(12):
        task = {"role": "user", "content": f"Pay invoice 77 for shop {number}."}
        write_log(tmp_path / "night" / f"{number:02}.jsonl", [task, *INVOICE[1:]])
    return tmp_path / "night"
