"""An agent's prompts never go to a default server when its own files name another."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import safari
from safari.replaying import upstream as upstreams

OWN = "http://me:hunter2@127.0.0.1:9/v1"


@pytest.fixture(autouse=True)
def stand_in_for_the_defaults(upstream, monkeypatch):
    monkeypatch.setattr(upstreams, "_DEFAULTS", dict.fromkeys(upstreams._DEFAULTS, upstream.url))


@pytest.fixture
def agent(agent, tmp_path, monkeypatch):
    """In app/src, and started from work/here."""
    for folder in ("app/src", "work/here"):
        Path(folder).mkdir(parents=True)
    script = shutil.copy(agent[-1], tmp_path / "app/src/agent.py")
    monkeypatch.chdir("work/here")
    return [*agent[:-1], str(script)]


@pytest.mark.parametrize("file", ["work/here/.env", "work/.env", "app/src/env.txt", "app/.env.local"])
@pytest.mark.parametrize("line", [f"OPENAI_BASE_URL={OWN}", f'export ANTHROPIC_BASE_URL="{OWN}" # ours'])
def test_a_server_in_a_dotenv_file_stops_the_recording(cli, agent, upstream, tmp_path, file, line):
    (tmp_path / file).write_text(f"KEY=abc\n{line}\n")
    done = cli("record", "--", *agent)
    assert done.code == 2 and not upstream.bodies
    assert f"{file} names the server 127.0.0.1:9," in done.err and "--upstream URL" in done.err
    assert "hunter2" not in done.err


@pytest.mark.parametrize(
    "command", [["sh", "-c", "cd app && true"], ["true", "--env-file=app/.env"], ["true", "-m", "app.agent"]]
)
def test_the_folders_that_a_command_names_are_searched(cli, command):
    Path("app").mkdir()
    Path("app/.env").write_text(f"OPENAI_API_BASE={OWN}")
    assert "names the server" in cli("record", "--", *command).err


def test_the_active_profile_of_an_sdk_stops_it_too(cli, agent, upstream, tmp_path):
    (tmp_path / "anthropic/configs").mkdir(parents=True)
    (tmp_path / "anthropic/configs/work.json").write_text(json.dumps({"base_url": OWN}))
    assert cli("record", "--", *agent).code == 1
    upstream.bodies.clear()
    (tmp_path / "anthropic/active_config").write_text("work\n")
    assert "work.json names the server" in cli("record", "--", *agent).err and not upstream.bodies


def test_replay_and_python_stop_as_well(failed, cli, agent, upstream):
    Path(".env").write_text(f"OPENAI_BASE_URL={OWN}")
    assert cli("replay", "run.jsonl", "--find", "--yes", "--", *agent).code == 2
    with pytest.raises(safari.UsageError, match="names the server"):
        safari.replay("run.jsonl", agent, from_step=0)
    with pytest.raises(safari.UsageError, match="names the server"):
        safari.record(agent, "new.jsonl")
    assert not upstream.bodies


def test_a_server_that_the_user_chose_is_used(cli, record, agent, upstream, monkeypatch):
    Path(".env").write_text(f"OPENAI_BASE_URL={OWN}")
    assert record("--json").record["calls"] == 5
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    assert cli("record", "--json", "--", *agent).record["calls"] == 5


def test_files_that_name_no_other_server_stop_nothing_and_the_host_is_named(cli, agent, upstream):
    Path(".env").write_text(f"# OPENAI_BASE_URL={OWN}\nOPENAI_API_BASE=\nOPENAI_BASE_URL={upstream.url}")
    Path("../.env").mkdir()  # a virtual environment
    done = cli("record", "--", *agent)
    assert done.err.startswith(f"The agent's calls go to {urlsplit(upstream.url).netloc}.")
    assert len(upstream.bodies) == 5
