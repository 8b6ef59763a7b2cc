"""An alarm is explained by what had happened when it sounded."""

from dataclasses import replace

import numpy as np

import safari
from safari.reports.summary import summarise
from safari.scoring.engine import score
from safari.scoring.result import StepRisks
from support.investigations import EXAMPLES

RUNS = EXAMPLES / "risk" / "runs.jsonl"


def refund_03():
    return next(run for run in safari.load(RUNS) if run.id == "refund-03")


def test_later_steps_do_not_change_an_alarms_reasons(cli):
    run = refund_03()
    whole = score(run)
    so_far = score(replace(run, steps=run.steps[: whole.first_alarm_step + 1]))
    assert whole.alarm_contributions == so_far.contributions != whole.contributions
    assert summarise(whole).headline == summarise(so_far).headline
    assert [item.step for item in summarise(whole).items if "after the alarm" in item.remark] == [17]
    assert "Why     a tool's last call failed" in cli("score", RUNS, "--run", "refund-03").out


def test_the_final_risk_is_told_from_the_peak():
    risks = np.array([0.2, 0.8, 0.4])
    steps = StepRisks(risks, risks, np.zeros((3, 4)))
    summary = summarise(replace(score(refund_03()), risk=0.4, steps=steps, first_alarm_step=1))
    assert summary.figure == "final risk 0.40 (peak 0.80 at step 1)"
    assert summary.facts["Alarm"].endswith("peak 0.80 at step 1")
