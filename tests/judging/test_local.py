"""The local judge. The real models are loaded only where the extra is installed, for a few short texts."""

import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari import judge
from safari.errors import ProviderError
from safari.judging.passages import ClaimSource, sentences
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


def test_a_passage_has_each_part_of_a_claim_and_the_closest_sentences_neighbours():
    claim = "The ferry leaves at nine and a ticket costs four pounds."
    text = f"{FERRY[:37]} {PADDING}Before. {FERRY[38:]} After. {PADDING}"
    source = ClaimSource(list(sentences(0, text)), [claim])
    found = source.passage(claim, len, usual=0, most=450)
    assert [one.quote for one in found] == [FERRY[38:], "Before.", "After.", FERRY[:37]]
    assert source.passage(claim, len, usual=0, most=30) == [source.closest(claim)]
    assert len(source.passage(claim, len, usual=120, most=450)) == 6
    assert source.copied_share(claim) == 7 / 10


def test_a_sentence_of_another_step_is_no_neighbour():
    parts = [*sentences(0, "Before."), *sentences(1, FERRY), *sentences(2, "After.")]
    found = ClaimSource(parts, [FERRY[38:]]).passage(FERRY[38:], len, usual=0, most=450)
    assert [one.step for one in found] == [1, 1]


@pytest.mark.parametrize(("claim", "share"), [("Nine.", 1), ("Ten.", 0), ("Nine pounds.", 0)])
def test_a_lone_word_counts_as_a_pair(claim, share):
    assert ClaimSource(list(sentences(0, FERRY)), [claim]).copied_share(claim) == share


def test_the_more_of_a_claim_is_copied_the_less_the_model_reads(monkeypatch):
    asked = []

    def affirms(prompts):
        asked.extend(prompts)
        return [0] * len(prompts)

    network = SimpleNamespace(name="any", window=1024, reads_prompts=True, size=len, affirms=affirms)
    monkeypatch.setattr(local_models, "load", lambda name: network)
    output = f"{FERRY[:37]} Nine is when this ferry departs."
    judge({"input": f"{PADDING}{FERRY}", "output": output}, model="local", rubric="consistency")
    copied, reworded = (text.partition("\n")[0] for text in asked)
    assert FERRY in copied and len(copied) < 120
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

    @pytest.mark.parametrize(
        ("before", "claim", "after"),
        [
            ("A post spread online.", "The mayor was arrested.", "That is false: he was never arrested."),
            ("If the payment clears:", "Your order has been shipped.", "The payment did not clear."),
        ],
    )
    def test_a_copied_sentence_is_no_truth_where_its_neighbours_deny_it(self, before, claim, after):
        row = {"input": f"{PADDING}\n{before}\n{claim}\n{after}", "output": claim}
        assert judge(row, model="local", rubric="consistency").score < 0.5

    @pytest.mark.parametrize(("name", "verdict"), [("Okafor", "yes"), ("Lee", "no")])
    def test_the_sentence_before_says_who_is_meant(self, name, verdict):
        said = "said that fares on every route will rise by five percent from the start of April."
        source = f"Lee opened the meeting and left. {PADDING}Okafor spoke last. She {said}"
        row = {"input": source, "output": f"{name} {said}"}
        assert [one.verdict for one in judge(row, model="local", rubric="consistency").answers] == [verdict]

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
