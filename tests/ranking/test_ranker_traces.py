"""Agents that act by writing code, recorded as spans."""

import pytest

from safari.ranking.ranking import rank
from support.code_agent import CodeAgent


def planned(task="Which ship took the governor home?"):
    agent = CodeAgent(task)
    agent.aside(f"List the facts for: {task}", "We need the records of the voyage.\n" * 25)
    agent.aside(f"Make a plan for: {task}", "1. Search.\n2. Read the archive.\nShall you proceed?")
    return agent


def finished(agent, answer="Supply"):
    """The suspects, once a last call to the model has restated the answer."""
    agent.tool("final_answer", {"answer": answer})
    agent.aside("Restate the answer.", f"FINAL ANSWER: {answer}")
    run = agent.run
    suspects = rank(run, top=20).suspects
    assert all(run.steps[s.step].role == "assistant" and s.source_id.startswith("llm") for s in suspects)
    return suspects


def test_a_tool_that_fails_inside_code_is_laid_at_the_writer():
    agent = planned()
    writer = agent.write("Read the file.", 'print(inspect_file("log.mp3"))')
    agent.tool("inspect_file", {"path": "log.mp3"}, error="FileNotFoundError: log.mp3")
    agent.fail("Code execution failed due to: FileNotFoundError: log.mp3")
    agent.write("Search instead.", 'print(web_search("log"))')
    agent.observe("Some pages")
    agent.write("Likely this.", 'final_answer("Supply")')
    assert [s.source_id for s in finished(agent) if "returned an error" in s.summary] == [writer]


@pytest.mark.parametrize("marked", [False, True])
def test_replies_that_cannot_be_parsed(marked):
    agent, replies = planned(), []
    for attempt in range(3):
        replies.append(agent.write(f"It must be in the archive, attempt {attempt}."))
        agent.fail("Error in code parsing:\nThe reply holds no block of code.", marked=marked)
    agent.write("Look.", 'print(web_search("ship"))')
    agent.observe("Supply")
    agent.write("Answer.", 'final_answer("Supply")')
    suspect = finished(agent)[0]
    assert (suspect.source_id, "holds no block of code" in suspect.summary) == (replies[0], True)


def test_an_error_after_a_delegation_belongs_to_the_code_that_delegated():
    agent = planned()
    writer = agent.write("Ask the searcher.", 'print(searcher("the ship")["name"])')
    searcher = CodeAgent("the ship", agent.spans)
    searcher.call("web_search", {"query": "ship"})
    searcher.tool("web_search", {"query": "ship"}, "The archive page")
    searcher.observe("The archive page")
    searcher.call("final_answer", {"answer": "Sirius"})
    agent.fail("Code execution failed due to: TypeError: string indices must be integers", marked=False)
    agent.write("I will guess.", 'final_answer("Supply")')
    (blamed,) = [suspect for suspect in finished(agent) if "returned an error" in suspect.summary]
    assert blamed.source_id == writer
