import numpy as np
import pytest
from scipy.stats import ttest_ind, ttest_rel

from safari.stats.clustered import added_coefficient, indicators, unexplained

SUBJECTS, BATCHES = np.tile(np.arange(6), 10), np.repeat(np.arange(10), 6)
TREATED = (BATCHES >= 5).astype(float)


def coefficient(values, column=TREATED):
    controls, ones = indicators(SUBJECTS), np.ones(60)
    residuals = unexplained(values, controls, ones)
    clusters = {"batches": BATCHES, "subjects": SUBJECTS, "batch_terms": 1}
    return added_coefficient(column, controls, residuals, ones, **clusters, least_dispersion=1e-12)


def test_where_only_batches_differ_it_is_a_t_test_on_batches():
    means = np.random.default_rng(0).normal(size=10)
    found, expected = coefficient(means[BATCHES]), ttest_ind(means[5:], means[:5])
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.interval.low, found.interval.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_where_only_subjects_differ_it_is_near_a_paired_t_test():
    effects = np.random.default_rng(0).normal(size=6)
    found, expected = coefficient(effects[SUBJECTS] * TREATED), ttest_rel(effects, np.zeros(6))
    assert found.freedom == pytest.approx(5)
    assert found.value / found.error == pytest.approx(expected.statistic, rel=0.05)


def test_a_column_that_the_controls_determine_has_no_coefficient():
    assert coefficient(TREATED, column=SUBJECTS * 1.0) is None
