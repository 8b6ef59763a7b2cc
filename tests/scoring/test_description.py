"""The risk curve in words. Sentences are held against the series and what was put in it."""

import html
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import safari
from safari.scoring.description import describe
from support.investigations import EXAMPLES
from support.known_curves import SHAPES, generate, names_shape, untrue_parts


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ([0.2] * 41 + [0.9] * 20, "low until step 40, jumps at 41, and stays high"),
        ([0.5], "medium at step 0"),
        ([0.9, 0.1], "high at step 0, and drops to 0.10 at 1"),
        ([0.0] * 9, "low throughout"),
        ([0.3, 0.36] * 5, "between 0.30 and 0.36 throughout"),
        ([0.1, 0.9] * 50, "varies between 0.10 and 0.90 throughout"),
        ([0.1] * 7 + [0.8] + [0.1] * 7, "low throughout, apart from a spike to 0.80 at step 7"),
        ([0.1, 0.3, 0.5, 0.7, 0.9], "rises from 0.10 to 0.90 by step 4"),
        ([0.1] * 9 + [0.5] + [0.9] * 9, "low until step 8, rises to 0.90 by 10, and stays high"),
        (([0.1] * 9 + [0.9] * 9) * 50, "varies between 0.10 and 0.90 throughout"),
    ],
)
def test_sentences(values, sentence):
    assert describe(np.array(values)) == sentence


def test_a_million_steps_keep_their_own_numbers():
    values = np.where(np.arange(10**6) < 765_432, 0.2, 0.8)
    assert describe(values) == "low until step 765431, jumps at 765432, and stays high"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_known_shape_is_named_through_noise(shape):
    cases = [generate(shape, seed, noise=0.02) for seed in range(20)]
    assert sum(names_shape(describe(values), truth) for values, truth in cases) >= (
        12 if shape == "waves" else 18
    )
    assert not any(untrue_parts(describe(values), values) for values, _ in cases)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 100), st.integers(1, 8)), min_size=1, max_size=20))
def test_any_curve_gets_a_short_true_sentence(stretches):
    values = np.repeat(*zip(*stretches, strict=True)) / 100
    sentence = describe(values)
    assert untrue_parts(sentence, values) == [] and len(sentence) < 250


@pytest.mark.parametrize(
    "sentence",
    ["low throughout", "low until step 3, jumps at 4, and stays high", "rises from 0.20 to 0.70 by step 9"],
)
def test_the_check_of_truth_can_fail(sentence):
    assert untrue_parts(sentence, np.array([0.2] * 5 + [0.9] * 5))


def test_every_output_has_the_sentence(cli, tmp_path):
    log, files = EXAMPLES / "run.jsonl", {name: tmp_path / name for name in ("junit", "markdown", "html")}
    flags = [part for name, path in files.items() for part in (f"--{name}", path)]
    record = cli("score", log, EXAMPLES / "passing.jsonl", "--json", *flags).records[0]
    sentence = record["description"]
    assert f"jumps to {record['steps'][49]['risk']:.2f} at 49" in sentence
    assert untrue_parts(sentence, np.array([step["risk"] for step in record["steps"]])) == []
    assert safari.score(log).description == sentence
    assert f"Curve   {sentence}" in cli("score", log).out
    assert f"Curve: {sentence}" in "".join(ElementTree.parse(files["junit"]).getroot().itertext())
    assert f"**Curve:** {sentence}" in files["markdown"].read_text()
    assert f'aria-label="Risk: {html.escape(sentence)}"' in files["html"].read_text()
