"""The real embedder and language model."""

import math
import sys

import pytest

from safari.errors import UsageError
from safari.scoring.embedders import SentenceEncoder
from safari.scoring.engine import ScoreSettings, score
from safari.scoring.surprisal import LanguageModel, load_language_model
from support.risk_runs import Chat, refund

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_minilm_knows_a_paraphrase_that_shares_no_word():
    pytest.importorskip("onnxruntime")
    chat = Chat().agent("Your automobile was repaired.").user("Great, my car is fixed!")
    run = chat.agent("Your automobile was repaired.").user("Bananas ripen slowly " * 400).run()
    run.format = "tau-bench"  # which holds one request, whatever the user turns to
    lexical, minilm = score(run), score(run, ScoreSettings(embedder="minilm"))
    assert lexical.steps[1].user_gap == 1
    assert minilm.steps[1].user_gap < 0.5 < 0.8 < minilm.steps[3].user_gap
    assert minilm.steps[2].repetition == pytest.approx(1, abs=1e-5)
    assert (minilm.embedder, minilm.risk) == ("minilm", lexical.risk)


def test_a_language_model_finds_nonsense_more_surprising():
    pytest.importorskip("transformers")
    chat = Chat().user("What is the capital of France?").agent("The capital of France is Paris.")
    run = chat.user("And of Italy?").agent("Gravel umbrella sings purple invoices.").run()
    result = score(run, ScoreSettings(surprisal_model=SMALL_MODEL))
    assert 0 < result.steps[1].surprisal < result.steps[3].surprisal - 3
    assert (result.surprisal_source, result.tracer) == (SMALL_MODEL, result.steps[3].surprisal)
    # Off by one position, this would be the chance of some other token.
    assert (
        math.exp(
            dict(load_language_model(SMALL_MODEL).logprobs("", "The United States of America"))[" America"]
        )
        > 0.5
    )


def test_a_folder_that_holds_no_model_is_named(cli, tmp_path):
    pytest.importorskip("onnxruntime")
    (tmp_path / "onnx").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("junk")
    finished = cli("score", refund("clean").write(tmp_path / "run.jsonl"), "--embedder", tmp_path)
    assert finished.code == 2
    assert "cannot load the embedder" in finished.err


@pytest.mark.parametrize(
    ("module", "load", "extra"),
    [
        ("onnxruntime", lambda: SentenceEncoder("Xenova/all-MiniLM-L6-v2"), "embeddings"),
        ("torch", lambda: LanguageModel(SMALL_MODEL), "local"),
    ],
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, module, load, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"pip install '\.\[{extra}\]'"):
        load()
