"""Released features keep their values, so that users' profiles keep their risks.

feature_versions/N.json names some logs, and holds the values on them of the features that version N added.
Never edit one: give a changed feature a new name and the next version, and record that version's file.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import safari
from safari.errors import UsageError
from safari.scoring import meter, profile
from safari.scoring.features import FEATURE_VERSION, FEATURES, Feature, Kind
from safari.scoring.turns import SignalModels
from support.risk_runs import refund

FOLDER = Path(__file__).with_name("feature_versions")


def values_on(log, version):
    """Each feature's scaled value at each step, and a hash of the terms that a vocabulary would weigh."""
    (run,) = safari.load(FOLDER / log)
    measured = meter.measure(run, SignalModels(), with_terms=True)
    values = {
        feature.name: " ".join(f"{value:.5g}" for value in feature.scale(column))
        for feature, column in zip(FEATURES, measured.features.T, strict=True)
        if feature.since == version
    }
    return values | {"terms": hashlib.sha256(repr(sorted(measured.terms.items())).encode()).hexdigest()[:16]}


@pytest.mark.parametrize("version", range(1, FEATURE_VERSION + 1))
def test_each_version_has_the_features_and_values_that_it_was_released_with(version):
    recorded = json.loads((FOLDER / f"{version}.json").read_text())
    assert {log: values_on(log, version) for log in recorded} == recorded
    for name in (feature.name for feature in FEATURES if feature.since == version):
        seen = np.array(" ".join(values[name] for values in recorded.values()).split(), dtype=float)
        assert np.nan_to_num(seen).any(), f"{name} is 0 on every log, so a change to it would not show"


def test_a_later_feature_leaves_an_older_profile_alone(monkeypatch, tmp_path):
    run = refund("stuck").run()
    before, later = safari.score(run), FEATURE_VERSION + 1
    for module in (meter, profile):
        monkeypatch.setattr(module, "FEATURES", (Feature("new", "new", Kind.EVENT, since=later), *FEATURES))
    monkeypatch.setattr(profile, "FEATURE_VERSION", later)
    assert safari.score(run) == before

    path, weights = tmp_path / "profile.json", {"new": profile.Weight(weight=1, mean=-1)}
    profile.PROFILE_FILE.save(path, replace(profile.load_profile(), weights=weights, feature_version=later))
    assert safari.score(run, profile=path).contributions == {"new": 1}
    path.write_text(path.read_text().replace(f',\n "feature_version": {later}', ""))
    with pytest.raises(UsageError, match="'new', which feature version 1 lacks"):
        safari.score(run, profile=path)
