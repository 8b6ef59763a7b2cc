"""`safari learn synthesize`, with a tiny random model: what it prints, saves and refuses."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft202012Validator

import safari
from safari.learning.rows import read_rows
from safari.learning.synthesis import privacy, steering
from safari.learning.synthesis.model import SteeredModel
from safari.learning.synthesis.requests import log_files, opening_requests
from safari.learning.synthesis.vector import Vector
from safari.readers import ReadOptions
from support.logs import lines
from support.tiny_models import tiny_model

CANARY = "Zanzibar4417"
SCHEMA = Path(__file__).parents[2] / "docs" / "schemas" / "learn-synthesize.json"


def chat(request, **keys):
    return {
        "messages": [{"role": "user", "content": request}, {"role": "assistant", "content": "No."}]
    } | keys


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    pytest.importorskip("dp_accounting")
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, a tiny model spends its time waiting for the others
    yield tiny_model(tmp_path_factory.mktemp("model"))
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(steering, "_PUBLIC_TEXTS", 4)
    monkeypatch.setattr("safari.learning.synthesis.model.MOST_TOKENS", 16)
    Path("logs").mkdir()
    runs = [chat(f"Refund order {n}.", id=f"r{n}", passed=n > 1) for n in range(5)]
    Path("logs/runs.jsonl").write_text(lines(*runs))


@pytest.fixture
def command(cli, model):
    def invoke(*arguments, output="rows.jsonl"):
        return cli("learn", "synthesize", "--local-model", model, "--count", 3, "-o", output, *arguments)

    return invoke


def metadata(path):
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        return file.metadata()


def test_rows_json_and_the_stored_vector(command, model):
    done = command("logs", "--epsilon", 3, "--json")
    record, schema = done.record, json.loads(SCHEMA.read_text())
    Draft202012Validator(schema | {"additionalProperties": False}).validate(record)
    assert (done.code, record["epsilon"], record["delta"], record["built"]) == (0, 3, 1e-6, True)
    assert record["noise_multiplier"] == pytest.approx(1.5439, abs=1e-4)
    rows = read_rows(Path("rows.jsonl"))
    assert [([m["role"] for m in row.prompt], row.completion) for row in rows] == [(["user"], [])] * 3
    assert all(row.prompt[0]["content"] for row in rows)
    stored = metadata("rows.safetensors")
    expected = {"safari": "steering-vector", "format_version": "1", "epsilon": "3.0", "delta": "1e-06"}
    assert stored.items() >= (expected | {"model": str(model)}).items()


def test_a_saved_vector_gives_the_same_rows_with_no_logs(command, model):
    built = command(
        "logs", "--epsilon", 2, "--delta", 1e-7, "--seed", 1, "--agent", "a bank", "--json"
    ).record
    first, vector = Path("rows.jsonl").read_text(), Path("rows.safetensors").read_bytes()
    Path("logs/runs.jsonl").unlink()
    again = safari.synthesize(
        vector="rows.safetensors", local_model=model, count=3, output="rows.jsonl", seed=1
    )
    assert again.to_json() == built | {"built": False}
    assert Path("rows.jsonl").read_text() == first
    assert "spent none" in command("--vector", "rows.safetensors", "--seed", 2).out
    assert Path("rows.jsonl").read_text() != first and Path("rows.safetensors").read_bytes() == vector


def test_no_seed_reaches_the_noise(command):
    import torch

    for name in "ab":
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        command("logs", "--epsilon", 3, "--seed", 0, output=f"{name}.jsonl")
    assert np.all(Vector.load(Path("a.safetensors")).shift != Vector.load(Path("b.safetensors")).shift)


def plant_canaries():
    """In a request, an id, a role, files' names, damaged lines and a table of labels."""
    odd = chat(f"I am {CANARY}.", id=CANARY)
    odd["messages"].append({"role": CANARY, "content": CANARY})
    Path(f"logs/{CANARY}.jsonl").write_text(lines(odd, chat(CANARY * 9999), chat("")) + f'{{"id": "{CANARY}')
    Path(f"logs/{CANARY}-broken.json").write_text(f'{{"messages": [{CANARY}')
    Path(f"logs/{CANARY}-same-id.jsonl").write_text(lines(odd))
    Path("labels.csv").write_text(f"id,passed,reward\n{CANARY},false,{CANARY}\n{CANARY}-unknown,false,0\n")


@pytest.mark.parametrize("style", [(), ("--json",)])
def test_canaries_come_out_nowhere(command, monkeypatch, style):
    plant_canaries()
    prompts, write = [], SteeredModel.write
    monkeypatch.setattr(SteeredModel, "write", lambda m, *rest: prompts.append(m.prompt) or write(m, *rest))
    done = command("logs", "--epsilon", 1000, "--labels", "labels.csv", "--only-failed", *style)
    files = b"".join(Path(name).read_bytes() for name in ("rows.jsonl", "rows.safetensors"))
    assert done.code == 0 and int(metadata("rows.safetensors")["noisy_runs"]) == 5
    assert prompts and CANARY not in done.out + done.err + files.decode(errors="replace") + "".join(prompts)


def test_all_that_comes_out_depends_on_the_runs_only_through_the_noisy_sum(command, monkeypatch):
    monkeypatch.setattr(privacy, "exact_sum", lambda offsets, size: (list(offsets), np.ones(size + 1))[1])
    monkeypatch.setattr(privacy, "SystemRandom", lambda: random.Random(0))

    def everything(*arguments):
        done = command("logs", "--epsilon", 1, "--seed", 0, "--only-failed", *arguments)
        saved = metadata("rows.safetensors"), Vector.load(Path("rows.safetensors")).shift.tolist()
        Path("rows.safetensors").unlink()
        return done, saved, Path("rows.jsonl").read_text()

    before = everything(), everything("--json")
    assert before[0][0].code == 0
    Path("logs/runs.jsonl").write_text(lines(chat("All is well.", passed=True)))
    assert everything() == before[0]  # with no failed run at all
    plant_canaries()
    assert (everything(), everything("--json")) == before


def test_errors_about_logs_and_labels_quote_neither(command):
    Path("logs/runs.jsonl").rename("runs.jsonl")
    Path(f"logs/{CANARY}.json").write_text(f'{{"messages": [{CANARY}')
    Path("labels.csv").write_text(f"id,passed\nr1,{CANARY}\n")
    for arguments, cause in [
        (["logs"], "no runs found"),
        (["runs.jsonl", "--labels", "labels.csv"], "labels"),
    ]:
        done = command(*arguments, "--epsilon", 1)
        assert done.code == 2 and cause in done.err and CANARY not in done.err


def test_which_requests_are_read():
    def read(*paths, labels=None, only_failed=False):
        options = ReadOptions()
        return opening_requests(log_files(paths), options, labels, only_failed=only_failed)

    Path("logs/link.jsonl").symlink_to("runs.jsonl")
    assert read("logs", "logs/runs.jsonl", "./logs") == [f"Refund order {n}." for n in range(5)]
    assert read("logs", only_failed=True) == ["Refund order 0.", "Refund order 1."]
    Path("labels.csv").write_text("id,passed\nr0,true\nr4,false\n")
    assert read("logs", labels=Path("labels.csv"), only_failed=True) == ["Refund order 1.", "Refund order 4."]


def test_rows_saved_among_the_logs_are_not_read_as_runs(command):
    command("logs", "--epsilon", 1, output="logs/rows.jsonl")
    assert len(safari.load("logs")) == 5


def test_warnings_of_too_few_runs_and_of_a_large_delta(command, monkeypatch):
    monkeypatch.setattr(privacy, "SystemRandom", lambda: random.Random(0))
    assert "warning: too few runs" in command("logs", "--epsilon", 1).err
    assert "warning: too few runs" in command("--vector", "rows.safetensors").err
    assert "warning" not in command("logs", "--epsilon", 1e4, output="a.jsonl").err
    assert "promises little" in command("logs", "--epsilon", 1e4, "--delta", 0.5, output="b.jsonl").err


def test_the_shift_is_added_at_its_layer_while_writing_and_not_afterwards(model):
    steered = SteeredModel(str(model), "User:")
    shifts, state = np.zeros((2, 1, 32)), steered.read("Hello", [1])
    plain = steered.write(shifts, [1], seed=0)
    shifts[1] = 1e4 * steered._model.lm_head.weight[steered._tokenizer("q").input_ids[-1]].detach().numpy()
    first, second = steered.write(shifts, [1], seed=0)
    assert first[:1] == plain[0][:1] and second.count("q") > 8 > plain[1].count("q")
    assert np.array_equal(steered.read("Hello", [1]), state)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        *((f"logs --epsilon {value}", "--epsilon must be") for value in (0, -1, "nan", "inf", 1e300)),
        *((f"logs --epsilon 1 --delta {value}", "--delta must be") for value in (0, 1, -0.1, "nan")),
        ("logs", "give --epsilon"),
        ("--epsilon 1", "name the logs"),
        ("--vector v --epsilon 1", "cannot change a saved one"),
        ("missing --epsilon 1", "cannot read missing"),
        ("logs --epsilon 1 --format odd", "unknown format"),
        ("logs --epsilon 1 -o logs/runs.jsonl", "would be overwritten"),
        ("logs --epsilon 1 --vector logs/runs.jsonl", "is never replaced"),
        ("logs --epsilon 1 -o rows.safetensors", "would both be in"),
        ("logs --epsilon 1 -o logs", "it is a folder"),
        ("logs --epsilon 1 -o /dev/null", "name its file with --vector"),
        ("--vector logs/runs.jsonl", "as a steering vector"),
        ("--vector missing", "as a steering vector"),
    ],
)
def test_refusals_come_before_the_model_is_loaded(command, monkeypatch, arguments, cause):
    monkeypatch.setattr(SteeredModel, "__init__", None)
    log = Path("logs/runs.jsonl").read_text()
    done = command(*arguments.split())
    assert (done.code, done.out) == (2, "") and cause in done.err
    assert [path.name for path in Path().iterdir()] == ["logs"] and Path("logs/runs.jsonl").read_text() == log


@pytest.mark.parametrize("module", ["dp_accounting", "safetensors", "torch"])
def test_a_missing_extra_gives_the_install_command(cli, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    done = cli("learn", "synthesize", "logs", "--local-model", "any", "--epsilon", 1, "-o", "rows.jsonl")
    assert done.code == 2 and "pip install '.[train]'" in done.err


def test_the_vector_is_saved_before_sampling_and_never_replaced(command, monkeypatch):
    write = SteeredModel.write

    def empty_if_steered(model, shifts, layers, seed):
        return [""] * len(shifts) if layers else write(model, shifts, layers, seed)

    monkeypatch.setattr(SteeredModel, "write", empty_if_steered)
    assert command("logs", "--epsilon", 1).code == 4
    saved = Path("rows.safetensors").read_bytes()
    assert "is never replaced" in command("logs", "--epsilon", 1).err
    with pytest.raises(safari.UsageError, match="exists"):
        Vector.load(Path("rows.safetensors")).save(Path("rows.safetensors"))
    assert Path("rows.safetensors").read_bytes() == saved


def test_a_vector_of_another_model_or_version_is_refused(command):
    from safetensors.numpy import load_file, save_file

    command("logs", "--epsilon", 1)
    other = command("--vector", "rows.safetensors", "--local-model", tiny_model(Path("other"), seed=1))
    assert other.code == 2 and "belongs to the model" in other.err
    tensors, stored = load_file("rows.safetensors"), metadata("rows.safetensors")
    for changed, keys, cause in [
        (tensors, stored | {"format_version": "2"}, "upgrade safari"),
        (tensors, stored | {"epsilon": "some"}, "not a valid steering-vector file"),
        (tensors, None, "not one of safari's steering-vector files"),
        ({"layer.1": np.full(32, np.nan)}, stored, "damaged"),
    ]:
        save_file(changed, "changed.safetensors", keys)
        done = command("--vector", "changed.safetensors")
        assert done.code == 2 and cause in done.err
