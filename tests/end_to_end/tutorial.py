"""Runs the `console` blocks of a tutorial, and checks that what they show is printed."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))


def steps_of(page):
    """Each command, with its input, the lines that it is shown to print, and its status."""
    steps = []
    lines = iter("".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.S)).splitlines())
    for line in lines:
        if line == "$ echo $?":
            steps[-1]["status"] = int(next(lines))
        elif line.startswith("$ "):
            steps.append({"command": line[2:], "input": "", "shown": [], "status": 0})
        elif line.startswith("(rewarp) "):
            steps[-1]["input"] += line.removeprefix("(rewarp) ") + "\n"
        else:
            steps[-1]["shown"].append(line)
    return steps


def pattern_of(shown):
    """Widths of columns, numbers of operations and names of calls depend on the machine."""
    parts = [re.escape(" ".join(part.split())) for part in shown.split("...")]
    pattern = re.sub(r"(?<=operation\\ )\d+", r"\\d+", ".*".join(parts))
    return re.sub(r"\bcuda[A-Z]\w+", r"cu\\w+", pattern)


def follow(page, tree, folder, **variables):
    """Returns how many commands ran."""
    (folder / "kernels").symlink_to(ROOT / "kernels")
    environment = {**os.environ, **variables}
    gallery = f"{tree}/libexec/rewarp/gallery"
    environment["PATH"] = f"{tree}/bin:{gallery}:{gallery}/ranks:{environment['PATH']}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    steps = steps_of(page)
    for step in steps:
        command = step["command"]
        done = subprocess.run(
            command, shell=True, input=step["input"], cwd=folder, env=environment, timeout=120, **pipes
        )
        assert done.returncode == step["status"], f"{command}: status {done.returncode}\n{done.stdout}"
        printed = (" ".join(line.split()) for line in done.stdout.splitlines())
        for shown in step["shown"]:
            assert any(re.fullmatch(pattern_of(shown), line) for line in printed), f"no {shown}\n{done.stdout}"
    return len(steps)
