"""`safari learn train` on tiny generated models."""

import json
import logging
import signal
import socket
import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from jsonschema import validate

import safari
from safari.learning.rows import cgd_row
from safari.learning.training import engine
from safari.storage import locked
from support.tiny_models import END, START, tiny_model

SCHEMA = Path(__file__).parents[3] / "docs" / "schemas" / "learn-train.json"
PAIRS = [{"prompt": f"Say {word}", "completion": word} for word in ("a", "bb", "ccc", "dddd", "e")]
ALL_OFF = {"zones": False, "schedule": False, "curriculum": False}


def says(role, content):
    return {"role": role, "content": content}


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    pytest.importorskip("trl")
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more threads only wait for each other on tensors this small
    yield tiny_model(tmp_path_factory.mktemp("student"), layers=1)
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("teacher"), seed=1, layers=1)


@pytest.fixture
def rows(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in PAIRS))
    return path


@pytest.fixture
def command(cli, rows, student, teacher, tmp_path):
    def run(method, *flags, output="out"):
        taught = ["--teacher", teacher, "--max-new-tokens", 4] if method in ("sead", "opd") else []
        chosen = ["--student", student, "--method", method, "-o", tmp_path / output]
        return cli("learn", "train", rows, *chosen, *taught, *flags)

    return run


@pytest.fixture
def distil(student, teacher, tmp_path):
    def run(name, method="sead", **settings):
        settings = {"steps": 3, "max_new_tokens": 4, "learning_rate": 0.01} | settings
        return safari.train(
            PAIRS, tmp_path / name, student=student, teacher=teacher, method=method, **settings
        )

    return run


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(engine, "load_transformer", lambda *_: pytest.fail("the weights were loaded"))


@pytest.fixture
def in_32_bits(student, monkeypatch):
    """A GPU would train in 16, which is too coarse to compare losses exactly."""
    monkeypatch.setattr("safari.learning.training.trainers.weights_dtype", lambda: "float32")


def load(folder):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)


def weights(folder):
    return (Path(folder) / "adapter_model.safetensors").read_bytes()


@pytest.mark.usefixtures("in_32_bits")
@pytest.mark.parametrize(
    ("method", "added"),
    [("sft", ""), ("cgd", "\n\nYour first reply: 5\n\nCritique: Less.\n\nWrite a better reply.")],
)
def test_the_first_loss_is_the_mean_surprisal_of_the_repair_alone(student, tmp_path, method, added):
    row = cgd_row([says("user", "2+2?")], says("assistant", "5"), "Less.", says("assistant", "4"), [])
    tokenizer, model = load(student)
    ids = tokenizer(
        f"{START}user\n2+2?{added}{END}\n{START}assistant\n4{END}\n", return_tensors="pt"
    ).input_ids
    log_p = model(ids).logits[0].log_softmax(-1)
    by_hand = -sum(log_p[at - 1, ids[0, at]].item() for at in (-3, -2, -1)) / 3
    result = safari.train([row], tmp_path / "out", student=student, method=method)
    assert (result.losses, result.warnings) == ([pytest.approx(by_hand, rel=1e-4)], [])


def test_the_saved_adapter_and_tokenizer_make_the_tool_call_from_the_plain_prompt(student, tmp_path):
    tools = [{"type": "function", "function": {"name": "go"}}]
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "go", "arguments": {}}}]}
    row = cgd_row([says("user", "Go")], says("assistant", "No"), "Call it.", call, tools)
    options = {"steps": 60, "learning_rate": 0.02}
    assert safari.train([row], tmp_path / "out", student=student, method="sft", **options).tools_as_text
    tokenizer, model = load(tmp_path / "out")
    asked = tokenizer.apply_chat_template(
        [says("user", "Go")], tools=tools, add_generation_prompt=True, return_tensors="pt"
    )
    answer = tokenizer.decode(model.generate(**asked, max_new_tokens=80)[0, asked["input_ids"].size(1) :])
    assert answer == f'<tool_call>\n{{"name": "go", "arguments": {{}}}}\n</tool_call>{END}'


def test_sead_with_its_switches_off_is_opd_and_each_switch_matters(distil):
    opd = distil("opd", "opd")
    assert weights(distil("off", **ALL_OFF).adapter) == weights(opd.adapter)
    for switch in ALL_OFF:
        result = distil(switch, **ALL_OFF | {switch: True})
        assert result.losses != opd.losses
        assert (bool(result.zones), bool(result.admitted)) == (switch == "zones", switch == "curriculum")


@pytest.mark.usefixtures("in_32_bits")
def test_seads_reverse_kl_is_trls_over_padded_and_accumulated_batches(distil, monkeypatch):
    monkeypatch.setattr("safari.learning.training.trainers.forward_weight", lambda step, steps: 0.0)
    ours = distil("sead", zones=False, curriculum=False, accumulate=2, batch_size=2)
    assert ours.losses == pytest.approx(distil("opd", "opd", accumulate=2, batch_size=2).losses, rel=1e-3)


@pytest.mark.usefixtures("in_32_bits")
@pytest.mark.parametrize("method", ["sft", "opd", "sead"])
def test_the_16_bits_of_a_gpu_give_nearly_the_same_first_loss(command, monkeypatch, method):
    from safari.learning.training import trainers

    for config in ("SFTConfig", "DistillationConfig"):
        monkeypatch.setattr(trainers, config, partial(getattr(trainers, config), use_cpu=True))
    (exact,) = command(method, "--steps", 1, "--json", output="exact").record["losses"]
    monkeypatch.setattr(trainers, "weights_dtype", lambda: "bfloat16")
    (rounded,) = command(method, "--steps", 1, "--json").record["losses"]
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.02)


def test_distillation_brings_the_student_nearer_to_the_teacher(distil, student, teacher):
    def divergence(folder):
        (tokenizer, model), (_, target) = load(folder), load(teacher)
        ids = tokenizer(f"{START}user\nSay a{END}\n{START}assistant\n", return_tensors="pt").input_ids
        log_s, log_t = (each(ids).logits[0, -1].log_softmax(-1) for each in (model, target))
        return (log_s.exp() * (log_s - log_t)).sum().item()

    assert divergence(distil("out", steps=15, max_new_tokens=1).adapter) < 0.85 * divergence(student)


@pytest.mark.parametrize("method", ["sft", "sead"])
def test_an_interrupted_training_resumes_to_the_same_weights(command, rows, tmp_path, monkeypatch, method):
    def interrupt_after_step_5(record):
        if record.getMessage().startswith("step 5"):
            signal.raise_signal(signal.SIGINT)
        return True

    flags = ("--steps", 6, "--save-every", 2, "--batch-size", 2, "--json")
    whole = command(method, *flags, output="whole").record
    with monkeypatch.context() as patch:
        patch.setattr("safari.learning.training.trainers._SECONDS_BETWEEN_LINES", 0)
        patch.setattr(logging.getLogger("safari.progress"), "filters", [interrupt_after_step_5])
        stopped = command(method, *flags)
    assert (stopped.code, stopped.out) == (130, "") and "The same command resumes" in stopped.err
    (tmp_path / "out" / "checkpoint-6").mkdir()  # as a kill while saving leaves it
    (tmp_path / "out" / "checkpoint-6" / "trainer_state.json").write_text('{"global')

    refused = command(method, *flags, "--rank", 4)
    assert refused.code == 2 and "--rank was 16, and is now 4" in refused.err
    rows.write_text((text := rows.read_text()).replace("bb", "b"))
    assert "the rows differ" in command(method, *flags).err
    rows.write_text(text, encoding="utf-8-sig", newline="\r\n")

    resumed = command(method, *flags).record
    assert resumed == whole | {"resumed_from": 4, "adapter": str(tmp_path / "out")}
    assert weights(tmp_path / "out") == weights(tmp_path / "whole")
    assert not list((tmp_path / "out").glob("checkpoint-*"))
    validate(resumed, json.loads(SCHEMA.read_text()))


def test_the_terminal_shows_progress_and_names_rows_and_a_second_call_trains_nothing(command, rows, request):
    more = [{"prompt": "x" * 3000, "completion": "y"}, {"prompt": "x", "completion": "y" * 3000}]
    rows.write_text(rows.read_text() + "\n".join(map(json.dumps, more)))
    first = command("cgd")
    assert first.code == 0 and "step 2 of 2 · loss" in first.err and "not marked as CGD rows" in first.err
    assert "6 rows · 2 steps" in first.out and f"prompt of 1 row:\n  {rows}, line 6" in first.out
    assert f"Left out 1 row:\n  {rows}, line 7: its answer" in first.out
    request.getfixturevalue("no_weights")
    assert command("cgd").out == first.out.replace("Trained", "Already trained")
    assert "holds another training" in command("sft").err


def test_nothing_is_sent_anywhere(command, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)  # which would silence TRL by itself
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda **report: sent.append(report))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: sent.append(address))
    for method in ("sft", "opd"):
        finished = command(method, "--quiet", output=method)
        assert (finished.code, finished.out, finished.err, sent) == (0, "", "", [])


def test_a_training_stopped_after_its_last_checkpoint_takes_no_extra_step(command, tmp_path, monkeypatch):
    flags = ("--steps", 3, "--save-every", 2, "--json")
    with monkeypatch.context() as patch:
        patch.setattr(engine.Folder, "finish", lambda *_: signal.raise_signal(signal.SIGINT))
        assert command("sft", *flags).code == 130
    before, resumed = weights(tmp_path / "out"), command("sft", *flags).record
    assert (resumed["steps"], resumed["resumed_from"], weights(tmp_path / "out")) == (3, 2, before)


def test_a_changed_label_makes_another_training(command, rows):
    assert command("sft", "--steps", 1).code == 0
    rows.write_text("".join(json.dumps(row | {"label": row is not PAIRS[0]}) + "\n" for row in PAIRS))
    again = command("sft", "--steps", 1)
    assert again.code == 2 and "the rows differ" in again.err


def test_two_trainings_cannot_share_a_folder(command, tmp_path, no_weights):
    with locked(tmp_path / "out" / "safari-training.json"):
        assert "another process is writing" in command("sft").err


def test_a_training_that_diverges_saves_no_adapter(command, tmp_path):
    finished = command("sft", "--learning-rate", 1e30, "--steps", 5)
    assert finished.code == 2 and "lower --learning-rate" in finished.err
    assert not (tmp_path / "out" / "adapter_model.safetensors").exists()
    assert command("sft").code == 0  # with no checkpoint, other settings lose nothing


@pytest.mark.parametrize("where", ["engine.load_transformer", "trainers.Supervised.compute_loss"])
def test_a_lack_of_memory_is_a_plain_error_and_other_faults_are_not_taken_for_it(command, monkeypatch, where):
    import torch

    def run_with(error):
        monkeypatch.setattr(f"safari.learning.training.{where}", Mock(side_effect=error))
        return command("sft")

    with pytest.raises(RuntimeError) as on_a_cpu:
        torch.empty(2**60, dtype=torch.uint8)
    on_gpus = torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("MPS backend out of memory")
    for error in (on_a_cpu.value, *on_gpus, MemoryError()):
        finished = run_with(error)
        assert finished.code == 2 and "ran out of memory: lower --batch-size" in finished.err
    with pytest.raises(RuntimeError, match="shapes differ"):
        run_with(RuntimeError("shapes differ"))


def test_a_teacher_with_another_tokenizer_of_the_same_size_is_refused(tmp_path, student, no_weights):
    one, other = (tiny_model(tmp_path / word, words=[word]) for word in ("refund", "cancel"))
    with pytest.raises(safari.UsageError, match="has another tokenizer"):
        safari.train(PAIRS, tmp_path / "out", student=one, teacher=other, method="sead")
    assert not (tmp_path / "out").exists()


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(command, tmp_path):
    finished = command("sft", "--student", tmp_path / "studnet")
    assert "no such folder" in finished.err and "downloading" not in finished.err


def test_a_small_window_and_no_template_work_with_the_defaults(tmp_path):
    pytest.importorskip("trl")
    model = tiny_model(tmp_path / "small", layers=1, window=48, template=None)
    result = safari.train(PAIRS[:1], tmp_path / "out", student=model, teacher=model, method="opd")
    assert (result.settings.max_new_tokens, len(result.warnings) >= 2) == (24, True)
    assert result.losses == [pytest.approx(0, abs=1e-6)]
    assert "assistant:" in (tmp_path / "out" / "chat_template.jinja").read_text()


def test_a_teacher_may_pad_the_same_vocabulary_to_another_size(student, teacher, tmp_path):
    tokenizer, model = load(teacher)
    model.resize_token_embeddings(320, mean_resizing=False)
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "padded")
    options = {"teacher": tmp_path / "padded", "method": "opd", "max_new_tokens": 2}
    assert safari.train(PAIRS, tmp_path / "out", student=student, **options).losses[0] > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method sead", "sead needs --teacher"),
        ("--method sft --teacher big", "--teacher is for sead and opd"),
        ("--method opd --teacher big --no-zones", "--no-zones is for sead"),
        ("--method sft --steps 0", "--steps must be at least 1"),
        ("--method sft --learning-rate nan", "--learning-rate must be"),
        ("--method sft -o rows.jsonl", "is a file"),
        ("--method sft -o .", "holds other files"),
        ("--method sft absent.jsonl", "cannot read absent.jsonl"),
        ("--method sft", "pip install '.[train]'"),
    ],
)
def test_mistakes_are_named_without_torch_and_touch_nothing(cli, rows, monkeypatch, flags, message):
    monkeypatch.chdir(rows.parent)
    monkeypatch.setitem(sys.modules, "torch", None)
    finished = cli("learn", "train", rows, "--student", "small", "-o", "out", *flags.split())
    assert finished.code == 2 and message in finished.err
    assert list(rows.parent.iterdir()) == [rows]
