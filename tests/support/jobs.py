"""Small jobs, laid out as Harbor, Terminal-Bench 1 and SWE-bench write them."""

import json

TASK = "Write the total of /app/sales.csv to /app/total.txt."
FAILED = "collected 1 item\n=== 1 failed in 0.1s ===\n"
NO_RUNNER = "curl: (6) Could not resolve host: astral.sh\n/tests/test.sh: line 9: pytest: command not found\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def call(tool, result, **arguments):
    made = {"tool_call_id": "c", "function_name": tool, "arguments": arguments}
    results = [{"source_call_id": "c", "content": result}]
    return {"source": "agent", "message": "", "tool_calls": [made], "observation": {"results": results}}


def say(text):
    return {"source": "agent", "message": text}


def atif(*steps, task=TASK):
    steps = steps or (call("Bash", "", command="echo 7 > /app/total.txt"), say("I wrote it."))
    steps = [{"source": "user", "message": task}, *steps]
    return {"schema_version": "ATIF-v1.2", "session_id": "s", "agent": {"name": "coder"}, "steps": steps}


def harbor_trial(job, task, reward, *, log=None, output=FAILED, raised=None, **fields):
    """`log=False` leaves none. `raised` is an exception's type and message."""
    folder = job / f"{task}__x1"
    exception = raised and {"exception_type": raised[0], "exception_message": raised[1]}
    result = {"task_name": task, "trial_name": folder.name, "exception_info": exception}
    result["verifier_result"] = None if reward is None else {"rewards": {"reward": reward}}
    write(folder / "result.json", result | fields)
    write(folder / "config.json", {"task": {"path": task}, "trial_name": folder.name})
    if log is not False:
        write(folder / "agent/trajectory.json", log or atif())
    if output:
        write(folder / "verifier/test-stdout.txt", output)
    return folder


def terminal_bench_trial(run, task, is_resolved, mode="unset", output=FAILED):
    folder = run / task / f"{task}.1-of-1.{run.name}"
    result = {"trial_name": folder.name, "task_id": task, "instruction": TASK}
    write(folder / "results.json", result | {"is_resolved": is_resolved, "failure_mode": mode})
    write(folder / "panes/post-test.txt", output)
    write(folder / "commands.txt", "['ls', 'Enter']\n")
    (folder / "agent-logs").mkdir()
    return folder


def swe_trajectory(path, status="Submitted"):
    messages = [{"role": "user", "content": "Mend the parser."}, {"role": "assistant", "content": "Mended."}]
    info = {"exit_status": status}
    return write(path, {"trajectory_format": "mini-swe-agent-1", "info": info, "messages": messages})
