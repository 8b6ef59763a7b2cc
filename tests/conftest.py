import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import safari
from safari.cli.app import run
from safari.llm import agents
from support.investigations import write_log

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's model, keys or cache."""
    for name in list(os.environ):
        if name == "SAFARI_MODEL" or name.startswith(("OPENAI_", "ANTHROPIC_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SAFARI_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("COLUMNS", "120")


@pytest.fixture(autouse=True, scope="session")
def no_coding_agents(tmp_path_factory):
    """No test finds the developer's own clients. A folder that holds one is replaced by links to the rest."""

    def without_agents(folder):
        if not any(shutil.which(name, path=folder) for name in agents.NAMES):
            return folder
        links = tmp_path_factory.mktemp("bin")
        for program in Path(folder).absolute().iterdir():
            if program.stem not in agents.NAMES:
                with suppress(OSError):
                    (links / program.name).symlink_to(program)
        return str(links)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(map(without_agents, os.get_exec_path())))
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("SAFARI_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SAFARI_DATA to the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def invoice_run(tmp_path):
    return safari.load(write_log(tmp_path / "run.jsonl"))[0]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository to stand in, and an empty home folder."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "my-app" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "my-app")
    return tmp_path / "my-app"


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "logs" / "run.jsonl")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def record(self):
        (only,) = self.records
        return only


@pytest.fixture
def cli(capsys):
    """Run the command in this process: `cli("show", path, "--json").record`."""

    def invoke(*arguments):
        code = run([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return invoke
