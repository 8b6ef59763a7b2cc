import re
import shlex

from safari.resources import skill
from support.sessions import Claude, keep_session


def test_it_has_the_fields_of_the_agent_skills_format():
    fields = dict(line.split(": ") for line in skill().split("---\n")[1].splitlines())
    assert list(fields) == ["name", "description", "compatibility"] and fields["name"] == "safari"
    assert len(fields["description"]) <= 1024 and len(fields["compatibility"]) <= 500


def test_every_command_in_it_works(cli, project):
    session = Claude(timestamp=None).user("List the files").runs("ls", "a.py").says("There is one.")
    values = {"PATH": keep_session(project, session, "s"), "N": 1, "A:B": "0:1", "PATTERN": "files"}
    commands = re.findall(r"`safari ([^`]+)`", skill())
    assert len(commands) > 5
    for command in commands:
        assert cli(*(values.get(word, word) for word in shlex.split(command))).code == 0, command


def test_it_is_installed_for_every_client_and_again_changes_nothing(cli, project):
    assert cli("mcp", "--install-skill").out.count("Installed") == 2
    for folder in ".claude", ".agents":
        assert (project.parent / "home" / folder / "skills/safari/SKILL.md").read_text() == skill()
    assert cli("mcp", "--install-skill").out.count("Already there") == 2
    assert cli("mcp", "--install-skill", "team/skills").code == 0
    assert (project / "team/skills/safari/SKILL.md").is_file()


def test_a_skill_of_the_users_is_never_replaced(cli, project):
    own = project.parent / "home/.agents/skills/safari/SKILL.md"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    result = cli("mcp", "--install-skill")
    assert result.code == 2 and "left as it is" in result.err
    assert own.read_text() == "mine" and not (project.parent / "home/.claude").exists()


def test_a_repositorys_settings_cannot_ask_for_it(cli, project):
    (project / "pyproject.toml").write_text("[tool.safari.mcp]\ninstall-skill = true\n")
    assert "not a folder" in cli("mcp", "missing").err and not (project / "missing").exists()
