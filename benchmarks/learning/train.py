"""Each method of `safari learn train`, once, on tool_task.py: python benchmarks/learning/train.py FOLDER

Stages can be named after the folder, to run them apart. A finished stage is kept, and a training resumes.
The settings were fixed before any training, and nothing was tuned.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tool_task import HELD_OUT, TRAINING

from safari.learning.rows import cgd_row
from safari.llm.local.loading import load_transformer
from safari.stats.intervals import bootstrap

STUDENT, TEACHER = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
METHODS = ("sft", "cgd", "opd", "sead")
SETTINGS = ["--steps", "32", "--batch-size", "4", "--learning-rate", "5e-4", "--save-every", "4"]
CORRECTIONS, PROMPTS, LONGEST_ANSWER = 128, 64, 16


def answers(name, cases, adapter=None):
    """Greedy answers to the plain prompts. Their shared opening is read once."""
    torch, tokenizer, model = load_transformer(name, "AutoModelForCausalLM")
    if adapter:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
    opening = tokenizer.apply_chat_template(cases[0].prompt[:-1], return_tensors="pt")["input_ids"]
    texts = []
    for start in range(0, len(cases), 32):
        prompts = [case.prompt for case in cases[start : start + 32]]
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


def write_rows(folder):
    """CGD rows hold the student's own wrong answers. The task's code writes the critiques and repairs."""
    corrections = [
        cgd_row(case.prompt, _reply(answer), case.critique(answer), _reply(case.call), [])
        for case, answer in zip(TRAINING, answers(STUDENT, TRAINING), strict=True)
        if not case.is_right(answer)
    ]
    print(f"the student is wrong on {len(corrections)} of {len(TRAINING)} training prompts")
    prompts = [{"prompt": case.prompt} for case in TRAINING[:PROMPTS]]
    for name, rows in (("prompts", prompts), ("rows", corrections[:CORRECTIONS])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def _reply(text):
    return {"role": "assistant", "content": text}


def train(folder, method):
    is_taught = method in ("opd", "sead")
    command = [sys.executable, "-m", "safari", "learn", "train", "--json", *SETTINGS]
    command += [folder / ("prompts.jsonl" if is_taught else "rows.jsonl"), "-o", folder / method]
    command += ["--student", STUDENT, "--method", method]
    command += ["--teacher", TEACHER, "--max-new-tokens", str(LONGEST_ANSWER)] if is_taught else []
    began, before = time.monotonic(), _children_seconds()
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {"training": result, "wall": time.monotonic() - began, "cpu": _children_seconds() - before}


def _children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(folder, stage):
    record = train(folder, stage) if stage in METHODS else {}
    adapter = folder / stage if stage in METHODS else None
    record["answers"] = answers(TEACHER if stage == "teacher" else STUDENT, HELD_OUT, adapter)
    (folder / f"{stage}.json").write_text(json.dumps(record))


def percent(values):
    """With a 95% interval that draws whole wordings, since a wording's prompts are not independent."""
    wordings = [case.wording for case in HELD_OUT]
    found = bootstrap(lambda drawn: values[drawn].mean(), len(values), groups=wordings, resamples=10_000)
    return f"{100 * found.value:.1f} ({100 * found.low:.1f} to {100 * found.high:.1f})"


def report(folder):
    right = {}
    for stage in ("before", "teacher", *METHODS):
        if (path := folder / f"{stage}.json").exists():
            record = json.loads(path.read_text())
            pairs = zip(HELD_OUT, record["answers"], strict=True)
            right[stage] = np.array([case.is_right(answer) for case, answer in pairs], dtype=float)
            cost = f", {record['wall']:.0f} s, {record['cpu']:.0f} s of CPU" if "cpu" in record else ""
            print(f"{stage}: {right[stage].sum():.0f} of {len(HELD_OUT)}, {percent(right[stage])}%{cost}")
    for new, old in [*((method, "before") for method in METHODS), ("cgd", "sft"), ("sead", "opd")]:
        if new in right and old in right:
            print(f"{new} - {old}: {percent(right[new] - right[old])} points")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    if not (folder / "rows.jsonl").exists():
        write_rows(folder)
    for stage in sys.argv[2:] or ("before", "teacher", *METHODS):
        if not (folder / f"{stage}.json").exists():
            measure(folder, stage)
    report(folder)
