"""Run a small agent in each real framework, and check what safari reads from its exports.

    python tests/writers/check.py PYTHON FOLDER [FRAMEWORK...]

PYTHON is an interpreter that has requirements.txt. The exports are kept in FOLDER, and one that is already
there is read again without running its agent.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import model

import safari
from safari.errors import SafariError

TASK, REFUSAL = "Refund orders 1042 and 77.", "Order 77 is past its refund window."
# An agent gets this environment and no other, so it has no key, proxy or exporter's address to find.
SETTINGS = {
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true",
    "DO_NOT_TRACK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "NO_GCE_CHECK": "true",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
}


class Expected(NamedTuple):
    format: str
    steps: str = "uAttA!a"  # but for system prompts: user, assistant (A with calls), tool, and ! for an error
    calls: tuple = tuple(model.CALLS)
    tokens: int = 330
    warning: str = ""


_FINAL = (*model.CALLS, ("final_answer", {"answer": model.ANSWER}))
_CODE = tuple(("python_interpreter", code) for code in model.CODE)
EXPORTS = {
    "adk": {
        **dict.fromkeys(
            ("session.json", "session-snake-case.json", "session.db", "stream.jsonl"), Expected("google-adk")
        ),
        "rewound.json": Expected("google-adk", warning="1 withdrawn turn (7 steps)"),
        "spans.jsonl": Expected("otel-genai"),
    },
    "smolagents": {
        **{
            f"{agent}-{export}.json": Expected("smolagents", steps, calls)
            for agent, steps, calls in (("tools", "uAttA!At", _FINAL), ("code", "uAtA!At", _CODE))
            for export in ("full", "succinct", "result")
        },
        "out-of-steps.json": Expected("smolagents", "uaAtA!!a", _CODE[:2], 440),
    },
    "mlflow": {
        **dict.fromkeys(
            ("trace.json", "search.csv", "search.jsonl", "search.parquet", "mlflow.db", "langgraph.json"),
            Expected("mlflow"),
        ),
        "pydantic-ai.json": Expected("mlflow"),
    },
    "pydantic_ai": {
        "messages.json": Expected("pydantic-ai", "uAtA!a"),
        "spans.jsonl": Expected("otel-genai"),
    },
    "agents_sdk": {
        # Each item is a step, and none has a mark for an error.
        "items.json": Expected("openai-responses", "uaAAttAta", tokens=0),
        "spans.jsonl": Expected("openai-agents"),
    },
    "langgraph": {
        **dict.fromkeys(("messages.json", "dumpd.json", "state.json"), Expected("langchain")),
        **dict.fromkeys(("langsmith.jsonl", "collected.jsonl"), Expected("langsmith")),
    },
}


def export(python, framework, folder):
    server = model.serve()
    script = Path(__file__).resolve().parent / "agents" / f"with_{framework}.py"
    with TemporaryDirectory() as home, TemporaryDirectory() as made:
        environment = {**SETTINGS, "HOME": home, "MODEL_URL": f"http://127.0.0.1:{server.server_port}"}
        done = subprocess.run([python, script], cwd=made, env=environment, capture_output=True, text=True)
        server.shutdown()
        if done.returncode:
            sys.exit(f"{script.name} failed:\n{done.stderr[-3000:]}")
        shutil.copytree(made, folder)


def letter(step):
    return "!" if step.is_error else "A" if step.tool_calls else step.role[0]


def differences(path, expected):
    try:
        run, *others = safari.load(path)
    except SafariError as error:
        return [str(error)]
    calls = [made for step in run.steps for made in step.tool_calls]
    results = [step.text[result.start : result.end] for step in run.steps for result in step.results]
    facts = {
        "other runs": (len(others), 0),
        "format": (run.format, expected.format),
        "task": (run.task, TASK),
        "steps": ("".join(map(letter, run.steps)).replace("s", ""), expected.steps),
        "calls": (tuple((made.name, made.arguments) for made in calls), expected.calls),
        "unanswered calls": (sum(made.result_step is None for made in calls), 0),
        "deliveries in results": (sum(result.count("was delivered") for result in results), 2),
        "refusals in results": (sum(REFUSAL in result for result in results), 1),
        "answer in the last step": (model.ANSWER in run.steps[-1].text, True),
        "tokens": (sum(s.tokens.input + s.tokens.output for s in run.steps if s.tokens), expected.tokens),
        "warnings": ([expected.warning in each for each in run.warnings], [True] * bool(expected.warning)),
    }
    return [f"{name}: {got!r:.300}, not {wanted!r}" for name, (got, wanted) in facts.items() if got != wanted]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", type=lambda path: Path(path).absolute())
    parser.add_argument("folder", type=Path)
    parser.add_argument("frameworks", nargs="*", metavar="framework", help=", ".join(EXPORTS))
    options = parser.parse_args()
    if unknown := set(options.frameworks) - set(EXPORTS):
        parser.error(f"no agent is written for {', '.join(sorted(unknown))}")
    wrong = 0
    for framework in options.frameworks or EXPORTS:
        folder = options.folder / framework
        if not folder.exists():
            export(options.python, framework, folder)
        for name, expected in EXPORTS[framework].items():
            found = differences(folder / name, expected)
            wrong += bool(found)
            print(f"{'WRONG' if found else 'ok':5} {framework}/{name}", *found, sep="\n      ", flush=True)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
