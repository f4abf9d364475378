"""Reads action.yml, to lint it or to run it as GitHub's runner would.

    action.py workflow            prints its steps as a workflow, which actionlint can check
    action.py run INPUT=VALUE...  runs its steps, and writes each output to a file in ./outputs

`run` takes RUNNER_TEMP and GITHUB_STEP_SUMMARY from the environment, and keeps what actions/cache
would in the folder ACTION_CACHE. It knows only the expressions and actions that action.yml uses.
"""

from __future__ import annotations

import glob
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parent.parent
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


def as_workflow() -> str:
    for step in STEPS:
        if "run" in step and ("${{" in step["run"] or step.get("shell") != "bash"):
            sys.exit(f"the step `{step['name']}` must be plain Bash, with its inputs in `env`")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": STEPS}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    return str(yaml.safe_dump(workflow, sort_keys=False))


def evaluate(expression: str, context: dict[str, str]) -> str:
    """The value of an expression, where the empty text is false."""
    if " || " in expression:
        values = (evaluate(part, context) for part in expression.split(" || "))
        return next(filter(None, values), "")
    if " && " in expression:
        terms = [evaluate(part, context) for part in expression.split(" && ")]
        return terms[-1] if all(terms) else ""
    if compared := re.fullmatch(r"(.*) ([=!])= (.*)", expression):
        are_equal = evaluate(compared[1], context) == evaluate(compared[3], context)
        return "true" if are_equal == (compared[2] == "=") else ""
    if re.fullmatch(r"'[^']*'", expression):
        return expression[1:-1]
    if re.fullmatch(r"steps\.\w+\.outputs\.[\w-]+", expression):
        return context.get(expression, "")
    return context[expression]


def expand(values: dict[str, str], context: dict[str, str]) -> dict[str, str]:
    return {
        name: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: evaluate(found[1], context), text)
        for name, text in values.items()
    }


def use_cache(action: str, given: dict[str, str]) -> dict[str, str]:
    store = Path(os.environ["ACTION_CACHE"])
    if action.startswith("actions/cache/save@"):
        paths = [path for pattern in given["path"].splitlines() for path in glob.glob(pattern)]
        assert not (store / given["key"]).exists(), "a cache cannot be changed"
        subprocess.run(["tar", "-cPf", store / given["key"], *paths], check=True)
        return {}
    assert action.startswith("actions/cache/restore@"), action
    newest_first = sorted(store.iterdir(), key=os.path.getmtime, reverse=True)
    for prefix in [given["key"], *given.get("restore-keys", "").splitlines()]:
        for entry in newest_first:
            if entry.name.startswith(prefix):
                subprocess.run(["tar", "-xPf", entry], check=True)
                is_exact = str(entry.name == given["key"]).lower()
                return {"cache-hit": is_exact, "cache-matched-key": entry.name}
    return {}


def run_script(script: str, variables: dict[str, str]) -> tuple[int, dict[str, str]]:
    """Gives the script's exit status and its outputs."""
    with tempfile.NamedTemporaryFile("r") as output:
        runner = {
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_OUTPUT": output.name,
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64",
        }
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        status = subprocess.run(shell, env={**os.environ, **runner, **variables}).returncode
        lines = iter(output.read().splitlines())
    outputs = {}
    for line in lines:
        name, sign, value = re.split("(=|<<)", line, maxsplit=1)
        outputs[name] = value if sign == "=" else "\n".join(iter(lines.__next__, value))
    return status, outputs


def run_step(step: dict[str, Any], context: dict[str, str]) -> tuple[int, dict[str, str]]:
    if "if" in step and not evaluate(step["if"], context):
        return 0, {}
    print(f"-- {step['name']}", flush=True)
    if "uses" in step:
        return 0, use_cache(step["uses"], expand(step["with"], context))
    return run_script(step["run"], expand(step.get("env", {}), context))


def run(arguments: list[str]) -> int:
    defaults = {name: keys.get("default", "") for name, keys in ACTION["inputs"].items()}
    inputs = expand(defaults, {"github.token": "of-the-job", "github.server_url": "elsewhere"})
    assert not inputs["token"], "another server's token would be sent to GitHub"
    for argument in arguments:
        name, value = argument.split("=", 1)
        assert name in inputs, f"there is no input {name}"
        inputs[name] = value
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    status = 0
    for step in STEPS:
        status, outputs = run_step(step, context)
        context.update({f"steps.{step.get('id')}.outputs.{key}": outputs[key] for key in outputs})
        if status:
            break
    # The runner sets an action's outputs even if a step has failed.
    values = {name: output["value"] for name, output in ACTION["outputs"].items()}
    Path("outputs").mkdir(exist_ok=True)
    for name, value in expand(values, context).items():
        Path("outputs", name).write_text(value)
    return status


if __name__ == "__main__":
    if sys.argv[1] == "workflow":
        print(as_workflow())
    else:
        sys.exit(run(sys.argv[2:]))
