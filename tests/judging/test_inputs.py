import pytest

from safari.commands.optimize import OptimizeOptions, examples_for
from safari.errors import UsageError
from safari.judging.rubric import assemble
from support.logs import CHAT, lines, run, said


def test_retrieval_context_is_the_context():
    row = {"input": "q", "output": "a", "retrieval_context": ["one", "two"]}
    assert said(run(lines(row)))[1] == ("system", "one\n\ntwo")


def test_require_takes_a_dimension_of_the_rubric():
    questions = assemble("agent", required=["Efficiency"]).questions
    assert len(questions) == 9
    assert [one.dimension for one in questions if one.required] == ["instructions", "efficiency", "safety"]
    with pytest.raises(UsageError, match="Did you mean 'instructions'"):
        assemble("agent", required=["instrucions"])
    with pytest.raises(UsageError, match=r"'rules' is neither a question nor .* instructions, tool use"):
        assemble("agent", required=["rules"])
    assert assemble("agent", required=["Polite?"]).questions[-1].required


def test_optimize_refuses_an_agents_run_unless_it_is_only_judged(tmp_path):
    (log := tmp_path / "run.jsonl").write_text(lines(*CHAT), encoding="utf-8")
    with pytest.raises(UsageError, match="first message, with no tools"):
        examples_for(OptimizeOptions(log))
    assert len(examples_for(OptimizeOptions(log, reference_model="openai/test"))) == 1
