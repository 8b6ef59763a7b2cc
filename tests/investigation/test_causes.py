import pytest

from safari.investigation.causes import Cause


@pytest.mark.parametrize("agent", ["Worker", "worker-3", "worker_12", "worker-a41f09c2", "worker #2"])
def test_an_agents_instance_is_not_part_of_the_cause(agent):
    assert Cause.named("loop", None, agent).key == "loop:worker"


def test_the_tool_comes_before_the_agent_and_words_are_kept():
    assert Cause.named("loop", "search_v2", "worker").key == "loop:search_v2"
    assert Cause.named("loop", None, "api-facade").key == "loop:api-facade"
