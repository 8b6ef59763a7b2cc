"""The methods of `safari learn train` on tool_task.py: python benchmarks/learning/train.py FOLDER

Runs such as `cgd-0` can be named after the folder, to make them apart. A finished run is kept.
critiques.json holds each training request, the student's greedy answer, and a model-written critique of it.
The settings were fixed before any training, and nothing was tuned.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from tool_task import HELD_OUT, TRAINING

import safari
from safari.learning.rows import cgd_row
from safari.llm.local.loading import load_transformer
from safari.stats.intervals import bootstrap

STUDENT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEACHER = "sft-0"  # the run whose model teaches opd and sead
SEEDS = (0, 1, 2)
# `turns` is cgd with the flawed answer and the critique as turns of their own.
ARMS = ("sft", "cgd", "opd", "sead", "turns")
COMPARED = (("cgd", "sft"), ("turns", "sft"), ("cgd", "turns"), ("sead", "opd"))
SETTINGS = {"steps": 16, "batch_size": 4, "learning_rate": 1e-3}
LONGEST_ANSWER = 14


def load(adapter=None):
    torch, tokenizer, model = load_transformer(STUDENT, "AutoModelForCausalLM")
    if adapter:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
    return torch, tokenizer, model


def answers(cases, adapter=None):
    """Greedy answers to the plain prompts. Their shared opening is read once."""
    torch, tokenizer, model = load(adapter)
    opening = tokenizer.apply_chat_template(cases[0].prompt[:-1], return_tensors="pt")["input_ids"]
    texts = []
    for start in range(0, len(cases), 48):
        prompts = [case.prompt for case in cases[start : start + 48]]
        whole = tokenizer.apply_chat_template(prompts, add_generation_prompt=True)["input_ids"]
        ends = {"input_ids": [ids[opening.size(1) :] for ids in whole]}
        ends = tokenizer.pad(ends, padding_side="left", return_tensors="pt")
        with torch.no_grad():
            cache = model(opening).past_key_values
        cache.batch_repeat_interleave(len(prompts))
        openings = opening.expand(len(prompts), -1)
        ids = torch.cat([openings, ends["input_ids"]], dim=1)
        mask = torch.cat([torch.ones_like(openings), ends["attention_mask"]], dim=1)
        written = model.generate(
            ids, attention_mask=mask, cache=cache, max_new_tokens=LONGEST_ANSWER, do_sample=False
        )
        texts += tokenizer.batch_decode(written[:, ids.size(1) :], skip_special_tokens=True)
    return texts


def corrections():
    """A CGD row for each training case. The repair is the task's right call."""
    stored = json.loads(Path(__file__).with_name("critiques.json").read_text())
    for case, (request, answer, critique) in zip(TRAINING, stored, strict=True):
        assert request == case.request, "the critiques were written for other cases"
        yield cgd_row(case.prompt, _reply(answer), critique, _reply(case.call), [])


def _reply(text):
    return {"role": "assistant", "content": text}


def teacher(folder):
    if not (path := folder / "teacher").exists():
        for part in load(folder / TEACHER)[1:]:
            part.save_pretrained(path)
    return path


def train(folder, run):
    method, seed = run.split("-")
    rows, options = list(corrections()), SETTINGS | {"seed": int(seed)}
    if method == "turns":  # rows without CGD's mark are trained on as they stand
        method, rows = "sft", [{key: row[key] for key in ("prompt", "completion")} for row in rows]
    if method in ("opd", "sead"):
        options |= {"teacher": teacher(folder), "max_new_tokens": LONGEST_ANSWER}
    began = time.process_time()
    result = safari.train(rows, folder / run, student=STUDENT, method=method, **options)
    return {"training": result.to_json(), "cpu": time.process_time() - began}


def measure(folder, run):
    record = {} if run == "before" else train(folder, run)
    record["answers"] = answers(HELD_OUT, folder / run if record else None)
    (folder / f"{run}.json").write_text(json.dumps(record))


def percent(values):
    """With a 95% interval that draws whole wordings, since a wording's prompts are not independent."""
    wordings = [case.wording for case in HELD_OUT]
    found = bootstrap(lambda drawn: values[drawn].mean(), len(values), groups=wordings, resamples=10_000)
    return f"{100 * found.value:.1f} ({100 * found.low:.1f} to {100 * found.high:.1f})"


def marks(record):
    return [case.is_right(answer) for case, answer in zip(HELD_OUT, record["answers"], strict=True)]


def report(folder):
    right = {}  # for each arm, a row of marks for each seed
    for arm in ("before", *ARMS):
        if records := [json.loads(path.read_text()) for path in sorted(folder.glob(f"{arm}*.json"))]:
            right[arm] = np.array([marks(record) for record in records], dtype=float)
            by_seed = ", ".join(f"{100 * share:.0f}" for share in right[arm].mean(axis=1))
            cpu = np.mean([record.get("cpu", 0) for record in records])
            print(f"{arm}: {percent(right[arm].mean(axis=0))}%; by seed {by_seed}; {cpu:.0f} s of CPU")
    for new, old in COMPARED:
        if new in right and old in right:
            print(f"{new} - {old}: {percent(right[new].mean(axis=0) - right[old].mean(axis=0))} points")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for run in sys.argv[2:] or ("before", *(f"{arm}-{seed}" for arm in ARMS for seed in SEEDS)):
        if not (folder / f"{run}.json").exists():
            measure(folder, run)
    report(folder)
