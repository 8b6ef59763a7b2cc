"""The local judge's ways to run a model, against transformers, on tiny models with random weights."""

import subprocess
import sys

import numpy as np
import pytest

from safari.errors import ProviderError, UsageError
from safari.llm.local.models import Network
from safari.llm.local.runners import FlanRunner, TorchRunner, runner_for
from support.tiny_models import tiny_model

pytest.importorskip("onnx")
torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

WORDS = ["<pad>", "</s>", "<unk>", "Yes", "yes", "No", "no", *"abcdefghij"]
# The long ones reach every bucket of distances, and there are more prompts than are answered at once.
PROMPTS = ["a", "b c\n\nd ", "j i h " * 7, "a b c d e f g " * 30, "e " * 150 + "f g", "g h"]


def tiny_t5(folder, kind="T5ForConditionalGeneration", dtype="float32", shard="1GB", **changes):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    by_word = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    by_word.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    by_word.post_processor = processors.TemplateProcessing("$A </s>", "$A $B </s>", [("</s>", 1)])
    by_word.enable_truncation(8)  # as some fine-tuned models were saved
    transformers.PreTrainedTokenizerFast(tokenizer_object=by_word, pad_token="<pad>").save_pretrained(folder)
    sizes = {"vocab_size": len(WORDS), "d_model": 48, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    flan = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = getattr(transformers, kind)(transformers.T5Config(**sizes | flan | changes))
    transformers.logging.disable_progress_bar()
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    return str(folder)


def logits(runner, prompts=PROMPTS):
    rows = dict(runner.logits([(prompt,) for prompt in prompts]))
    return np.stack([rows[index] for index in range(len(prompts))])


def relative_error(found, exact):
    return np.linalg.norm(found - exact, axis=-1) / np.linalg.norm(exact, axis=-1)


@pytest.mark.parametrize(
    "saved",
    [{}, {"tie_word_embeddings": True}, {"dtype": "bfloat16"}, {"dtype": "float16"}, {"shard": "40KB"}],
)
def test_flan_in_eight_bits_gives_the_librarys_logits(tmp_path, saved):
    runner = runner_for(tiny_t5(tmp_path, **saved))
    assert isinstance(runner, FlanRunner)
    assert relative_error(logits(runner), logits(TorchRunner(str(tmp_path)))).max() < 0.02


def test_each_distance_gets_the_librarys_bias(tmp_path):
    ours, theirs = runner_for(tiny_t5(tmp_path))._model, TorchRunner(str(tmp_path))._model
    expected = theirs.encoder.block[0].layer[0].SelfAttention.compute_bias(300, 300)
    assert np.array_equal(ours._position_bias(300), expected.detach().numpy())


def test_an_answer_does_not_depend_on_the_other_prompts(tmp_path):
    runner = runner_for(tiny_t5(tmp_path))
    assert logits(runner, PROMPTS[2:3])[0] == pytest.approx(logits(runner)[2], abs=1e-5)


def test_mixing_saves_the_small_inputs_beside_an_outlier():
    from safari.llm.local.graph import Graph

    weight, rows = np.random.default_rng(0).standard_normal((2, 32, 64), np.float32)
    rows[:, 0], weight[:, 0] = 200, 0

    def error(product):
        graph = Graph()
        (found,) = graph.session(product(graph, graph.input("rows"))).run(None, {"rows": rows})
        return relative_error(found, rows @ weight.T).mean()

    plain = error(lambda graph, rows: graph.linear(rows, weight)[0])
    assert error(lambda graph, rows: graph.mixing_linear(rows, weight)) < plain


@pytest.mark.parametrize(("variable", "threads"), [("3", 3), ("", 2), ("0", 2), ("4,2", 2)])
def test_the_threads_are_those_asked_for_or_else_the_cores_allowed(monkeypatch, variable, threads):
    from safari.llm.local.graph import Graph

    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {4, 5}, raising=False)
    graph = Graph()
    session = graph.session(graph.add("Abs", graph.input("rows")))
    assert session.get_session_options().intra_op_num_threads == threads


def test_flan_does_not_load_torch(tmp_path):
    program = (
        "import sys; from safari.llm.local.models import Network; Network(sys.argv[1]).affirms(['a b']);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tiny_t5(tmp_path)], check=True)


def test_another_encoder_decoder_answers_through_torch(tmp_path):
    folder = tiny_t5(tmp_path, feed_forward_proj="relu")
    rows = torch.tensor(logits(TorchRunner(folder)))
    expected = rows[:, [3, 4]].logsumexp(1) - rows[:, [5, 6]].logsumexp(1)
    assert Network(folder).affirms(PROMPTS) == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_classifier_gives_the_odds_of_entailment_against_the_rest(tmp_path):
    labels = {0: "neutral", 1: "ENTAILMENT", 2: "contradiction"}
    folder = tiny_t5(tmp_path, "T5ForSequenceClassification", id2label=labels)
    ((_, row),) = TorchRunner(folder).logits([("a b", "c")])
    network = Network(folder)
    assert not network.reads_prompts
    assert network.entails([("a b", "c")]) == pytest.approx([row[1] - np.logaddexp(row[0], row[2])], abs=1e-5)


def test_a_model_that_only_continues_text_is_refused(tmp_path):
    with pytest.raises(UsageError, match="neither an entailment classifier nor an encoder-decoder"):
        runner_for(str(tiny_model(tmp_path)))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.safetensors", lambda content: content[:-100], "model.safetensors is cut short"),
        ("model.safetensors", lambda content: b"version https://git-lfs", "is no safetensors file"),
        ("model.safetensors", lambda content: b"", "empty file"),
        ("model.safetensors", lambda content: content.replace(b"decoder.final", b"decoder.other"), "final"),
        ("model.safetensors", lambda content: content.replace(b'"F32"', b'"I32"'), "of the type I32"),
        ("config.json", lambda content: content[:-9], "line"),
        ("tokenizer.json", lambda content: content[:-9], "EOF"),
    ],
)
def test_a_damaged_file_is_a_plain_error(tmp_path, file, damage, cause):
    tiny_t5(tmp_path)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    with pytest.raises(ProviderError, match=f"cannot load the local model .*{cause}"):
        runner_for(str(tmp_path))


@pytest.mark.parametrize(("saved", "runner"), [("shards", FlanRunner), ("bin", TorchRunner)])
def test_a_cached_model_needs_no_hub_in_any_format(tmp_path, monkeypatch, saved, runner):
    from safetensors.torch import load_file

    repository, revision = tmp_path / "models--me--t5", "0" * 40
    snapshot = repository / "snapshots" / revision
    tiny_t5(snapshot, shard="40KB" if saved == "shards" else "1GB")
    if saved == "bin":
        torch.save(load_file(snapshot / "model.safetensors"), snapshot / "pytorch_model.bin")
        (snapshot / "model.safetensors").unlink()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert isinstance(runner_for("me/t5"), runner)
