"""tau2-bench: simulations in which the user may call tools too."""

from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.records import drain
from safari.readers.bytes.source import Source
from safari.readers.format import DocumentFormat
from safari.readers.formats.harnesses.tau_bench import has_passed, task_key
from safari.readers.messages.building import RunBuilder
from safari.readers.messages.dialects import read_message
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_name, as_number, as_text
from safari.readers.values import Json, as_dict, as_list, dicts, dig, has
from safari.trajectory import LabelledRun, Labels


def recognises(record: Json) -> bool:
    return "simulations" in record or has(record, "messages", "reward_info")


def read_document(results: Json, source: Source) -> Iterator[LabelledRun]:
    tasks = {as_name(task.get("id")): task for task in dicts(results.get("tasks"))}
    environment = dig(results, "info", "environment_info")
    domain = as_name(dig(environment, "domain_name"))
    simulations = dicts(results.pop("simulations", results))
    if not all(_was_graded_by(each, tasks) for each in simulations):
        tasks = {}  # in some published files the simulations were numbered anew, and the tasks were not
    for simulation in drain(simulations):
        task_id = as_name(simulation.get("task_id"))
        criteria = dig(tasks.get(task_id), "evaluation_criteria")
        actions = dig(criteria, "actions") or _checked(simulation, "action_checks", "action")
        told = dig(criteria, "communicate_info") or _checked(simulation, "communicate_checks", "info")
        labels = Labels(
            passed=has_passed(dig(simulation, "reward_info", "reward")),
            reward=as_number(dig(simulation, "reward_info", "reward")),
            expected_answer=", ".join(map(as_text, as_list(told))) or None,
            expected_calls=tuple(map(read_call, dicts(actions))),
            task_key=task_key(domain, task_id),
            domain=domain,
            grader_log="\n".join(_failed_checks(as_dict(simulation.get("reward_info")))) or None,
            agent_model=as_name(dig(results, "info", "agent_info", "llm")),
        )
        policy = as_text(simulation.get("policy") or dig(environment, "policy"))
        builder = RunBuilder(map(read_message, as_list(simulation.get("messages"))), verbatim=True)
        reason = as_name(simulation.get("termination_reason"))
        builder.run.stop_reason = None if reason in ("user_stop", "agent_stop") else reason
        yield builder.finish(simulation.get("id"), instructions=policy, labels=labels)


def _checked(simulation: Json, kind: str, key: str) -> list[Any]:
    """What the grader held this simulation against."""
    return [check.get(key) for check in dicts(dig(simulation, "reward_info", kind))]


def _was_graded_by(simulation: Json, tasks: dict[str | None, Json]) -> bool:
    """False if the grader looked for a call that the task of the simulation's id does not list."""
    listed = dicts(dig(tasks.get(as_name(simulation.get("task_id"))), "evaluation_criteria", "actions"))
    calls = [(action.get("name"), action.get("arguments")) for action in listed]
    checked = dicts(_checked(simulation, "action_checks", "action"))
    return all((action.get("name"), action.get("arguments")) in calls for action in checked)


def _failed_checks(reward: Json) -> Iterator[str]:
    """What the grader found wrong, a line for each check."""
    if dig(reward, "db_check", "db_match") is False:
        yield "The database did not end in the expected state."
    for check in dicts(reward.get("action_checks")):
        if check.get("action_match") is False:
            made = read_call(as_dict(check.get("action")))
            yield f"Expected call not made: {made.name}({as_text(made.arguments)})"
    for kind, key, label in (
        ("nl_assertions", "nl_assertion", "Assertion not met"),
        ("communicate_checks", "info", "Not told to the user"),
        ("env_assertions", "env_assertion", "Environment check not met"),
    ):
        for check in dicts(reward.get(kind)):
            if check.get("met") is False:
                yield f"{label}: {as_text(check.get(key))} {as_text(check.get('justification'))}".rstrip()
    if note := as_name(dig(reward, "info", "note")):
        yield note


FORMAT = DocumentFormat("tau2-bench", recognises, read_document)
