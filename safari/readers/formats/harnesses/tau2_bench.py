"""tau2-bench: simulations in which the user may call tools too."""

from collections.abc import Iterator

from safari.readers.bytes.records import drain
from safari.readers.bytes.source import Source
from safari.readers.formats.harnesses.tau_bench import has_passed, task_key
from safari.readers.messages.building import RunBuilder
from safari.readers.messages.dialects import read_message
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_list, dicts, dig, has
from safari.trajectory import LabelledRun, Labels


def recognises(record: Json) -> bool:
    return "simulations" in record or has(record, "messages", "reward_info")


def read_document(results: Json, source: Source) -> Iterator[LabelledRun]:
    tasks = {as_name(task.get("id")): task for task in dicts(results.get("tasks"))}
    environment = dig(results, "info", "environment_info")
    domain = as_name(dig(environment, "domain_name"))
    for simulation in drain(dicts(results.pop("simulations", results))):
        task_id = as_name(simulation.get("task_id"))
        criteria = dig(tasks.get(task_id), "evaluation_criteria")
        checks = dicts(dig(simulation, "reward_info", "action_checks"))
        actions = dig(criteria, "actions") or [check.get("action") for check in checks]
        labels = Labels(
            passed=has_passed(dig(simulation, "reward_info", "reward")),
            expected_answer=", ".join(map(as_text, as_list(dig(criteria, "communicate_info")))) or None,
            expected_calls=tuple(map(read_call, dicts(actions))),
            task_key=task_key(domain, task_id),
            domain=domain,
            agent_model=as_name(dig(results, "info", "agent_info", "llm")),
        )
        policy = as_text(simulation.get("policy") or dig(environment, "policy"))
        builder = RunBuilder(map(read_message, as_list(simulation.get("messages"))), verbatim=True)
        reason = as_name(simulation.get("termination_reason"))
        builder.run.stop_reason = None if reason in ("user_stop", "agent_stop") else reason
        yield builder.finish(simulation.get("id"), instructions=policy, labels=labels)
