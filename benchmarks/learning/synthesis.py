"""How close the samples of `learn synthesize` come to held-out opening requests of tau2.

    SAFARI_DATA=... python benchmarks/learning/synthesis.py FOLDER

A third of each domain's tasks is held out, by a hash of the task, and the other tasks' runs play the private
logs. Closeness is a text's MiniLM cosine to the nearest held-out request. Each sample has its own draw of the
noise. The 95% intervals resample the texts (real ones by task), and hold the split fixed. `alike` is the mean
cosine among the texts, which shows a loss of variety. FOLDER keeps the hidden states and the samples, so a
second call goes on where the first one stopped.
"""

import hashlib
import json
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np

from safari.learning.synthesis import steering
from safari.learning.synthesis.engine import DEFAULT_AGENT
from safari.learning.synthesis.model import SteeredModel
from safari.learning.synthesis.privacy import DEFAULT_DELTA, noise_multiplier, release
from safari.readers import read_paths
from safari.resources import prompt
from safari.scoring.embedders import MINILM, load_embedder
from safari.stats.intervals import bootstrap

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DOMAINS = ("airline", "retail", "telecom")
RENUMBERED = ("airline-12", "retail-13")  # their task ids are not those of the other files
SAMPLES = 32
MULTIPLIERS = {f"ε = {epsilon}": noise_multiplier(epsilon, DEFAULT_DELTA) for epsilon in (1, 3, 10)}
MULTIPLIERS["no noise"] = 0


def split(folder):
    """The private and the held-out requests, each as (domain, task, text)."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(RENUMBERED)]
    runs = [(each.labels.domain, each.labels.task_key, each.run.task) for each in read_paths(files)]
    held_out = set()
    for domain in DOMAINS:
        tasks = {task for own, task, _ in runs if own == domain}
        held_out.update(sorted(tasks, key=lambda task: hashlib.sha256(task.encode()).digest())[::3])
    runs = [run for run in runs if run[2].strip()]  # as the command does: some runs have no user
    return [run for run in runs if run[1] not in held_out], [run for run in runs if run[1] in held_out]


def kept(path, make):
    if not path.exists():
        path.write_text(json.dumps(make(), indent=0, default=np.ndarray.tolist))
    return json.loads(path.read_text())


def embedded(texts):
    return np.stack([load_embedder(MINILM).embed(text, frozenset()) for text in texts])


def report(condition, texts, held_out, tasks=None, note=""):
    vectors = embedded(texts)
    nearest = (vectors @ held_out.T).max(axis=1)
    close = bootstrap(lambda drawn: nearest[drawn].mean(), len(texts), groups=tasks)
    alike = (vectors @ vectors.T)[np.triu_indices(len(texts), 1)].mean()
    figures = f"{close.value:.2f} ({close.low:.2f}–{close.high:.2f})  alike {alike:.2f}"
    print(f"  {condition:14} {figures}  {len(texts)} texts  {note}", flush=True)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    private, held_out = split(Path(os.environ["SAFARI_DATA"], "outcomes", "tau2"))
    model = SteeredModel(MODEL, prompt("synthesize/opening", agent=DEFAULT_AGENT))
    layers = steering.layers_at(steering.DEPTHS, model)

    read = cache(lambda text: model.read(text, layers))  # trials of a task often open with the same words

    def states(name, texts):
        return np.array(kept(folder / f"{name}-states.json", lambda: list(map(read, texts))))

    # The public texts are the model's unsteered samples, so they are that condition too.
    public = kept(folder / "public.json", lambda: steering.public_texts(model))
    reference = steering.Reference.of(states("public", public), layers)
    offsets = reference.offset(states("private", [text for *_, text in private]))

    def measure(name, domains):
        own = [place for place, run in enumerate(private) if run[0] in domains]
        targets = embedded([text for domain, _, text in held_out if domain in domains])
        print(f"{name}: {len(own)} private runs, {len(targets)} held out")
        releases = {
            condition: [release(offsets[own], reference.centre.size, multiplier) for _ in range(SAMPLES)]
            for condition, multiplier in MULTIPLIERS.items()
        }
        shifts = np.stack([reference.shift(each) for drawn in releases.values() for each in drawn])
        written = kept(folder / f"{name}.json", lambda: model.write(shifts, layers, seed=1))
        report("no steering", public, targets)
        for place, (condition, drawn) in enumerate(releases.items()):
            texts = list(filter(None, written[place * SAMPLES :][:SAMPLES]))
            warned = np.mean([each.is_mostly_noise for each in drawn])
            report(condition, texts, targets, note=f"warned of noise in {warned:.0%}")
        report("real requests", [private[i][2] for i in own], targets, [private[i][1] for i in own])

    measure("all", DOMAINS)
    measure("airline", ("airline",))  # one agent's requests, from the domain with the most runs


if __name__ == "__main__":
    main(Path(sys.argv[1]))
