"""The local judge. The real models are loaded only where the extra is installed, for a few short texts."""

import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari import judge
from safari.errors import ProviderError
from safari.judging.passages import PAIRS, TRIPLES, ClaimSource, sentences
from safari.llm.local import models as local_models
from safari.text.words import words
from safari.trajectory import Run, Step
from support.judging import EXAMPLES, write_rows

SMALL = f"local/{local_models.FALLBACK}"
FERRY = "The ferry leaves the harbour at nine. A ticket costs four pounds."
PADDING = "".join(f"Shelf {number} was dusted. " for number in range(3000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Ames paid $3.50 in the U.S. Senate. Why?", ["Dr. Ames paid $3.50 in the U.S. Senate.", "Why?"]),
        ("it rained . we left .", ["it rained .", "we left ."]),
        ('She said "Go." He went.', ['She said "Go."', "He went."]),
        ("Steps:\n1. Mix it\n- Bake it\nwell\n\n---", ["Steps:", "Mix it", "Bake it\nwell"]),
    ],
)
def test_sentences(text, expected):
    assert [one.quote for one in sentences(0, text)] == expected


@given(st.lists(st.sampled_from(["Ab", "cd", ". ", "!", "\n", " ", "- ", '"', "long " * 70])).map("".join))
def test_sentences_keep_their_offsets_and_lose_no_letter(text):
    found = list(sentences(0, text))
    assert all(text[one.start : one.end] == one.quote and len(one.quote) <= 600 for one in found)
    assert "".join(word for one in found for word in words(one.quote)) == "".join(words(text))


def test_retrieval_covers_each_part_of_a_claim():
    claim = "The ferry leaves at nine and a ticket costs four pounds."
    source = ClaimSource(list(sentences(0, f"{PADDING}{FERRY} {PADDING}")), [claim])
    found = source.retrieve(claim, len, enough=0, most=450)
    assert sorted(one.quote for one in found) == [FERRY[38:], FERRY[:37]]
    assert len(source.retrieve(claim, len, enough=0, most=50)) == 1
    assert len(source.retrieve(claim, len, enough=120, most=450)) == 4
    assert (source.copied_share(claim, PAIRS), source.copied_share(claim, TRIPLES)) == (7 / 10, 4 / 9)


@pytest.mark.parametrize(("claim", "share"), [("Nine.", 1), ("Four pounds.", 1), ("Nine pounds.", 0)])
def test_a_claim_shorter_than_a_phrase_is_looked_for_whole(claim, share):
    assert ClaimSource(list(sentences(0, FERRY)), [claim]).copied_share(claim, TRIPLES) == share


def test_the_more_of_a_claim_is_copied_the_less_the_model_reads(monkeypatch):
    asked = []

    def affirms(prompts):
        asked.extend(prompts)
        return [0] * len(prompts)

    network = SimpleNamespace(name="any", window=1024, reads_prompts=True, size=len, affirms=affirms)
    monkeypatch.setattr(local_models, "load", lambda name: network)
    output = f"{FERRY[38:]} The ferry leaves the harbour. Nine is when this ferry departs."
    result = judge({"input": f"{PADDING}{FERRY}", "output": output}, model="local", rubric="consistency")
    assert result.answers[0].probability > 0.99  # a whole sentence of the source needs no model
    copied, reworded = (text.partition("\n")[0] for text in asked)
    assert copied == FERRY[:37]
    assert FERRY[:37] in reworded and len(reworded) > 400


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = cli("judge", EXAMPLES / "pairs.jsonl", "--rubric", "consistency", "--model", "local/other")
    assert done.code == 2 and "pip install '.[local]'" in done.err


def test_only_the_default_model_has_a_fallback_and_it_is_announced(monkeypatch):
    def load(name):
        if name == local_models.DEFAULT:
            raise ProviderError("not on this mirror")
        return name

    monkeypatch.setattr(local_models, "load", load)
    network, (warning,) = local_models.LocalModel().network()
    assert network == local_models.FALLBACK and "not on this mirror" in warning
    with pytest.raises(ProviderError):
        local_models.LocalModel(local_models.DEFAULT).network()


def test_with_neither_model_the_error_names_the_default(monkeypatch):
    def load(name):
        raise ProviderError(f"cannot fetch {name}")

    monkeypatch.setattr(local_models, "load", load)
    with pytest.raises(ProviderError, match=local_models.DEFAULT):
        local_models.LocalModel().network()


def test_a_gate_never_rests_on_the_fallback(cli, monkeypatch):
    def load(name):
        if name == local_models.DEFAULT:
            raise ProviderError("not on this mirror")
        return SimpleNamespace(
            name=name, window=1024, reads_prompts=True, size=len, affirms=lambda prompts: [5] * len(prompts)
        )

    monkeypatch.setattr(local_models, "load", load)
    asked = ("judge", EXAMPLES / "pairs.jsonl", "--model", "local")
    for gate in (("-q", "Is it?", "--fail-under", "0.1"), ("--require", "Is it?")):
        done = cli(*asked, *gate)
        assert done.code == 4 and f"--model {SMALL}" in " ".join((done.err + done.out).split())
    row = {"input": "Hello", "output": "Hi"}
    ungated = judge(row, model="local", questions="Is it?")
    assert (ungated.score, ungated.fails(), ungated.fails(0.5)) == (1, False, True)
    assert not judge(row, model=SMALL, questions="Is it?").fails(0.5)


class TestRealModels:
    @pytest.fixture(autouse=True)
    def extra(self):
        pytest.importorskip("onnx")

    def test_the_default_model_checks_claims_against_a_long_source(self, cli, tmp_path):
        row = {
            "input": f"{PADDING}{FERRY} {PADDING}",
            "output": "The ferry leaves at nine. A ticket costs ninety pounds.",
        }
        path = write_rows(tmp_path / "rows.jsonl", [row])
        record = cli("judge", path, "--rubric", "consistency", "--model", "local", "--json").record
        true, false = record["questions"]
        assert (true["verdict"], false["verdict"], false["quote"]) == ("yes", "no", FERRY[38:])
        assert record["score_method"] == "mean_probability"
        assert record["score"] == pytest.approx((true["probability"] + false["probability"]) / 2)

    def test_an_agent_is_held_to_its_tools_and_not_to_its_own_words(self):
        claim = "A ticket costs ninety pounds."
        steps = [("assistant", claim), ("tool", FERRY), ("assistant", claim)]
        run = Run([Step(index, role, role, text) for index, (role, text) in enumerate(steps)])
        (answer,) = judge(run, model=SMALL, rubric="consistency").answers
        assert (answer.verdict, answer.evidence[0].step) == ("no", 1)

    @pytest.mark.parametrize("row", [{"input": FERRY, "output": " "}, {"input": "", "output": FERRY}])
    def test_nothing_to_check_is_inconclusive(self, row):
        assert judge(row, model=SMALL, rubric="consistency").status == "inconclusive"

    def test_other_questions_are_answered_only_if_the_text_fits(self):
        asked = ["Is the output about a ferry?", "Is the output about an elephant?"]
        result = judge({"input": "When?", "output": FERRY}, model="local", questions=asked)
        assert ([one.verdict for one in result.answers], result.score) == (["yes", "no"], 0.5)
        result = judge({"input": PADDING, "output": FERRY}, model=SMALL, questions=asked)
        assert (result.score, result.answers[0].cause) == (None, "too_long")

    def test_the_benchmark_rates_with_the_same_model(self, cli, tmp_path):
        outputs = ["The ferry was sold to a circus.", FERRY[38:]]
        rows = [
            {"input": FERRY, "output": text, "scores": {"consistency": n}} for n, text in enumerate(outputs)
        ]
        record = cli(
            "bench", "judge", write_rows(tmp_path / "r.jsonl", rows), "--model", SMALL, "--json"
        ).record
        methods = record["ratings"]["consistency"]["methods"]
        assert (methods["questions"]["spearman"]["value"], methods["single_rating"]["items"]) == (
            pytest.approx(1),
            2,
        )

    def test_a_folder_without_a_model_is_a_provider_error(self, tmp_path):
        with pytest.raises(ProviderError, match="cannot load"):
            judge({"input": FERRY, "output": FERRY}, model=f"local/{tmp_path}", rubric="consistency")
