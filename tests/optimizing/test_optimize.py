import re

import pytest

from support.judging import served, verdict, write_rows
from support.provider import Provider
from support.scripted import all_text, last_text

ORIGINAL = "Greet {input}.\n"
BETTER = "Greet {input}. Say please."


def model(edits, lessons=("Say please.",)):
    """Writes "please" only when told to, and judges by it."""
    edits = iter(edits)

    def reply(request):
        if '{"lessons"' in request.system:
            return {"lessons": list(lessons)}
        if '{"prompt"' in request.system:
            return {"prompt": next(edits)}
        text = last_text(request)
        if '"verdict"' in request.system:
            return verdict("unknown" if "Mumble" in text else "yes" if "Please" in text else "no")
        name = re.search(r"guest\d", text)[0]
        return f"{'Please' if 'Say please' in text else 'Mumble' if 'mumble' in text else 'Hey'} {name}"

    return reply


@pytest.fixture
def optimize(cli, tmp_path):
    (tmp_path / "prompt.txt").write_text(ORIGINAL)
    rows = write_rows(tmp_path / "rows.jsonl", [{"input": f"guest{n}"} for n in range(6)])

    def invoke(script, *more):
        with Provider(script) as provider:
            arguments = (rows, "--prompt", tmp_path / "prompt.txt", "-q", "Is it polite?", *served(provider))
            done = cli("optimize", *arguments, *more)
        assert (tmp_path / "prompt.txt").read_text() == ORIGINAL
        best = tmp_path / "prompt.optimized.txt"
        return done, best.read_text() if best.exists() else None, provider.requests

    return invoke


def test_a_better_prompt_is_written_with_its_diff(optimize, tmp_path):
    done, best, _ = optimize(model([BETTER]))
    assert (done.code, best) == (0, BETTER + "\n")
    assert "Improved from 0.000 to 1.000" in done.out
    assert f"-{ORIGINAL}+{BETTER}\n" in (tmp_path / "prompt.optimized.txt.diff").read_text()


def test_lessons_are_few_distinct_and_never_from_the_validation_split(optimize):
    lessons = ["Say please.", "say please", *(f"Follow rule {n}." for n in range(20))]
    done, _, requests = optimize(model([BETTER], lessons), "--json")
    assert done.record["rounds"][0]["lessons"] == [lessons[0], *lessons[2:11]]
    learnt_from = set(re.findall(r"guest\d", all_text(next(r for r in requests if '{"lessons"' in r.system))))
    checked_on = {
        re.search(r"guest\d", all_text(r))[0] for r in requests if not r.system and "please" in all_text(r)
    }
    assert (len(learnt_from), len(checked_on), learnt_from & checked_on) == (4, 2, set())


@pytest.mark.parametrize(
    ("edit", "outcome", "code"),
    [
        ("Greet {input} loudly.", "no_gain", 0),
        (ORIGINAL, "unchanged", 0),
        ("Greet {input} and mumble.", "inconclusive", 3),
        (BETTER + " Really." * 100, "no_usable_edit", 3),
        ("Say please.", "no_usable_edit", 3),
    ],
)
def test_the_original_is_kept_when_nothing_improves(edit, outcome, code, optimize, tmp_path):
    done, best, _ = optimize(model([edit] * 2), "--rounds", "1", "--json")
    assert (done.code, best, done.record["rounds"][0]["outcome"]) == (code, ORIGINAL, outcome)
    assert (tmp_path / "prompt.optimized.txt.diff").read_text() == ""


def test_a_later_round_is_told_what_did_not_help(optimize):
    _, best, requests = optimize(
        model(["Greet {input} loudly.", BETTER], ["Be loud.", "Be kind."]), "--no-cache"
    )
    assert best == BETTER + "\n"
    assert ["did not help" in last_text(r) for r in requests if '{"lessons"' in r.system] == [False, True]


def test_a_spent_budget_keeps_the_original(optimize):
    done, best, _ = optimize(model([BETTER]), "--max-tokens", "2000", "--json")
    assert (done.code, best) == (3, ORIGINAL)
    assert "--max-tokens" in done.record["reason"]


def test_the_prompt_itself_is_never_the_output(optimize, tmp_path):
    done, _, requests = optimize([], "-o", tmp_path / "prompt.txt")
    assert (done.code, requests) == (2, [])


def test_a_judge_learns_guidance_from_a_stronger_one(cli, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [{"input": f"guest{n}", "output": "Hey"} for n in range(6)])
    guidance = tmp_path / "guidance.txt"
    with (
        Provider(lambda request: verdict("no" if "Be strict." in request.system else "yes")) as student,
        Provider(model(["Be strict."])) as reference,
    ):
        teacher = ("--reference-model", "openai/strong", "--reference-base-url", reference.url, "--no-cache")
        done = cli(
            "optimize", rows, "-q", "Is it polite?", "-o", guidance, "--json", *served(student), *teacher
        )
    assert (done.record["mode"], done.record["validation"]) == ("cross_model", {"before": 0, "after": 1})
    assert guidance.read_text() == "Be strict.\n"
    assert len(reference.requests) == 6 + 2
