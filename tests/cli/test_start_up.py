"""Commands that ask no model start without the modules that only a model needs."""

import json
import subprocess
import sys

import pytest

ONLY_FOR_MODELS = {"safari.llm.client", "safari.loop.loop", "safari.toolbox.toolbox"}
ONLY_FOR_RANKING = {"safari.detectors.scan", "safari.ranking.ranking"}
LIST_MODULES = (
    "import sys; from safari.cli.app import run; "
    "assert run(sys.argv[1:]) == 0; print(*sys.modules, file=sys.stderr)"
)


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], ONLY_FOR_MODELS | ONLY_FOR_RANKING | {"safari.readers", "safari.masking"}),
        (["show", "run.json"], ONLY_FOR_MODELS | ONLY_FOR_RANKING),
        (["search", "run.json", "four"], ONLY_FOR_MODELS | ONLY_FOR_RANKING),
        (["investigate", "run.json"], ONLY_FOR_MODELS),
    ],
)
def test_an_offline_command_leaves_slow_modules_unimported(tmp_path, arguments, unused):
    messages = [{"role": "user", "content": "Add 2 and 3."}, {"role": "assistant", "content": "It is four."}]
    (tmp_path / "run.json").write_text(json.dumps(messages))
    command = [sys.executable, "-c", LIST_MODULES, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(done.stderr.split())
    assert "safari.cli.app" in imported
    assert not unused & imported
