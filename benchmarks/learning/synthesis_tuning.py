"""Choose the layers and strength of `learn synthesize`, on requests that were written for this purpose.

    python benchmarks/learning/synthesis_tuning.py OUT.jsonl [SETTING...]

Each setting is DEPTHS:STRENGTH. The three kinds of request (a clinic, a coding agent, a landlord) are
model-written, and none is from tau2. Each vector has the noise that 300 such runs would get at ε = 3.
Closeness is the mean MiniLM cosine between a sample and the requests of its kind.
"""

import json
import sys
from pathlib import Path

import numpy as np

from safari.learning.synthesis.model import SteeredModel
from safari.learning.synthesis.privacy import DEFAULT_DELTA, noise_multiplier, release
from safari.learning.synthesis.steering import Reference, layers_at, public_texts
from safari.resources import prompt
from safari.scoring.embedders import MINILM, load_embedder

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
KINDS = json.loads(Path(__file__).with_name("synthesis_tuning_requests.json").read_text())
SAMPLES, RUNS = 6, 300  # of each kind
SETTINGS = "0.5:0 0.25:2 0.5:1 0.5:2 0.75:2 0.25,0.5,0.75:1 0.25:1 0.375:2 0.625:2 0.5:3 0.75:1 0.25,0.5:1.5"


def embedded(texts):
    return np.stack([load_embedder(MINILM).embed(text, frozenset()) for text in texts])


def states_of(model, layers, cache):
    """By kind, texts × layers × width. They are kept for the next call."""
    if not cache.exists():
        texts = KINDS | {"public": public_texts(model)}
        np.savez(cache, **{kind: [model.read(text, layers) for text in own] for kind, own in texts.items()})
    return dict(np.load(cache))


def main(output, settings):
    model = SteeredModel(MODEL, prompt("synthesize/opening", agent="an assistant"))
    every = layers_at(np.arange(1, 7) / 8, model)
    states, multiplier = (
        states_of(model, every, output.with_suffix(".npz")),
        noise_multiplier(3, DEFAULT_DELTA),
    )

    def shift(setting, kind):
        depths, strength = setting.split(":")
        layers = layers_at(map(float, depths.split(",")), model)
        places = [every.index(layer) for layer in layers]
        reference = Reference.of(states["public"][:, places], layers)
        offsets = list(reference.offset(states[kind][:, places])) * (RUNS // len(states[kind]))
        whole = np.zeros((len(every), model.width))
        whole[places] = reference.shift(release(offsets, reference.centre.size, multiplier), float(strength))
        return whole

    for start in range(0, len(settings), 6):
        batch = settings[start : start + 6]
        shifts = [shift(setting, kind) for setting in batch for kind in KINDS for _ in range(SAMPLES)]
        written = iter(model.write(np.stack(shifts), every, seed=start))
        for setting in batch:
            texts = {kind: [next(written) for _ in range(SAMPLES)] for kind in KINDS}
            near = np.array([(embedded(texts[kind]) @ embedded(KINDS[kind]).T).mean(1) for kind in KINDS])
            error = near.std(axis=1, ddof=1).mean() / np.sqrt(near.size)
            print(f"{setting:20} {near.mean():.3f} ± {error:.3f}", near.mean(1).round(2), flush=True)
            with output.open("a") as file:
                print(json.dumps({"setting": setting, "closeness": float(near.mean()), **texts}), file=file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SETTINGS.split())
