import math
import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari.bench.judge.baselines import bigram_overlap
from safari.bench.judge.measure import agreement, rated_sets, rubric_for
from safari.judging.subject import pair
from safari.readers import read_paths
from safari.stats.correlations import kendall, pearson, spearman
from support.judging import EXAMPLES, served, verdict, write_rows
from support.provider import Provider
from support.scripted import all_text


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), max_size=30))
def test_kendall_matches_its_definition(points):
    signs = [(np.sign(a[0] - b[0]), np.sign(a[1] - b[1])) for a, b in combinations(points, 2)]
    scale = math.sqrt(sum(abs(x) for x, _ in signs) * sum(abs(y) for _, y in signs))
    expected = pytest.approx(sum(x * y for x, y in signs) / scale) if scale else None
    assert kendall(*np.array(points, dtype=float).reshape(-1, 2).T) == expected


def test_spearman_shares_tied_ranks():
    first, second = np.array([1.0, 2, 2, 90]), np.array([1.0, 2, 3, 4])
    assert spearman(first, second) == pytest.approx(3 / math.sqrt(10))
    assert pearson(first, second) < 0.8
    assert spearman(np.ones(4), second) is None


def test_unscored_items_are_left_out_and_rivals_are_compared_within_their_input():
    result = agreement([0.1, 0.2, 0.3, 0.7, 0.8, 0.9, None], [4, 5, 6, 1, 2, 3, 9], "aaabbbb")
    assert (result.items, result.distribution) == (6, (1, 2, 0, 1, 2))
    assert result.spearman_within_input == pytest.approx(1)
    assert result.correlations["spearman"].value < 0


def test_bigram_overlap():
    assert bigram_overlap(pair("The cat sat.", "the cat ran far", "It ran far.")) == pytest.approx(2 / 3)
    assert bigram_overlap(pair("The cat sat.", "")) == 0


@pytest.fixture
def rated(tmp_path):
    rows = [
        {"input": f"Text {n}", "output": f"grade{n % 2}", "scores": {"consistency": n % 2}} for n in range(8)
    ]
    return write_rows(tmp_path / "rated.jsonl", rows)


def right_questions_and_wrong_ratings(request):
    good = re.search(r"grade(\d)", all_text(request))[1] == "1"
    return {"rating": 1 if good else 5} if '"rating"' in request.system else verdict("yes" if good else "no")


def test_the_three_methods_side_by_side(cli, rated):
    with Provider(right_questions_and_wrong_ratings) as provider:
        record = cli("bench", "judge", rated, "--json", *served(provider)).record
        table = cli("bench", "judge", rated, *served(provider)).out
    methods = record["ratings"]["consistency"]["methods"]
    assert methods["questions"]["kendall"] == pytest.approx({"value": 1, "low": 1, "high": 1})
    assert methods["single_rating"]["spearman"]["value"] == pytest.approx(-1)
    assert methods["bigram_overlap"]["pearson"] is None
    assert methods["questions"]["distribution"] == [4, 0, 0, 0, 4]
    assert all(word in table for word in ("Spearman", "Kendall", "One 1–5 rating", "-1.000", "undefined"))


def test_a_model_that_never_answers_is_inconclusive(cli, rated):
    with Provider(lambda _: "Hm.") as provider:
        done = cli("bench", "judge", rated, "-q", "Is it?", "--limit", "2", "--json", *served(provider))
    assert (done.code, done.record["items"], done.record["unscored"]) == (3, 2, 2)


def test_rows_need_scores(cli):
    done = cli("bench", "judge", EXAMPLES / "pairs.jsonl", "--model", "local")
    assert done.code == 2 and "people's scores" in done.err


def test_each_public_set_finds_its_rubric(public_data):
    sets, _ = rated_sets(read_paths([public_data / "judgments"]), "judgments")
    assert [rubric_for(items) for items in sets] == ["consistency", "consistency", "summary", "dialogue"]
