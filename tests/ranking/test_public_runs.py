import pytest

import safari
from safari.investigation.engine import investigate
from support.investigations import in_the_loop, submit
from support.scripted import call, calls, scripted_client


@pytest.mark.parametrize(("name", "runs"), [("whowhen", 130), ("agentrx/tau_dataset_failed.json", 21)])
def test_both_engines_run_on_every_labelled_run(public_data, name, runs):
    loaded = safari.load(public_data / "attribution" / name)
    assert len(loaded) >= runs
    for run in loaded:
        offline = investigate(run)
        assert offline.status == "suspects"
        lead = offline.faults[0]
        script = [
            calls(call("outline"), call("search", pattern="error|answer")),
            calls(call("read_segment", start=0, end=len(run.steps)), call("diff", a=0, b=1)),
            submit(step=lead.step, evidence=[{"step": e.step, "quote": e.quote} for e in lead.evidence]),
        ]
        result = investigate(run, client=scripted_client(in_the_loop(script), context_window=8000))
        assert (result.status, result.warnings) == ("attributed", ()), run.path
