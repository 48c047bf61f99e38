"""What the checks in run.py share: building programs, running rewarp, and keeping each check's log."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# Name: sources, then flags for nvcc.
PROGRAMS = {
    "thrust_cublas": ["thrust_cublas.cu", "-lcublas"],
    "linked_list": ["linked_list.cu"],
    "textures": ["textures.cu"],
    "threads": ["threads.cu"],
    "threads_per_thread": ["threads.cu", "--default-stream=per-thread", "-cudart=shared"],
    "setup_stream": ["setup_stream.cu"],
    "shared_stream": ["shared_stream.cu"],
    "graphs": ["graphs.cu"],
    "memory": ["memory.cu"],
    "driver_api": ["driver_api.cu", "-lcuda", "-lnvrtc"],
    "launches": ["launches.cu"],
    "waiting": ["waiting.cu"],
    "rdc": ["rdc_main.cu", "rdc_part.cu", "-rdc=true"],
    "float_atomics": ["float_atomics.cu"],
    "control_flow": ["control_flow.cu"],
    "control_flow_debug": ["control_flow.cu", "-G", "-Xptxas=-suppress-stack-size-warning"],
    "teamwork": ["teamwork.cu"],
    "teamwork_debug": ["teamwork.cu", "-G"],
    "merge_sort": ["merge_sort.cu", "-lineinfo"],
    "copy_engines": ["copy_engines.cu", "-lineinfo", "-lcuda"],
    "static_event": ["../../../kernels/gallery/shared_event.cu"],
    "variables": ["variables.cu"],
    "large_pinned": ["large_pinned.cu"],
    "quick_work": ["quick_work.cu"],
    "rounds": ["rounds.cu"],
    "trouble": ["trouble.cu"],
    "other_tool": ["other_tool.cu", "-lcupti"],
    **{f"self_checking_{path.stem}": [f"../../emulated/{path.name}"] for path in ROOT.glob("tests/emulated/*.cu")},
}


def torchrun(ranks):
    with socket.create_server(("127.0.0.1", 0)) as spare:  # another check may have the usual port
        master = ["--master-addr=127.0.0.1", f"--master-port={spare.getsockname()[1]}"]
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *master]


class Skipped(Exception):
    pass


class Bench:
    """One check's folder and log."""

    def __init__(self, tree, folder):
        self.tree = tree
        self.rewarp = tree / "bin/rewarp"
        self.folder = folder
        folder.mkdir(parents=True)

    def log(self, text):
        with open(self.folder / "log", "a") as log:
            print(text, file=log)

    def start(self, *command):
        words = [str(word) for word in command]
        self.log("$ " + " ".join(words))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, cwd=self.folder, text=True, start_new_session=True, **pipes)

    def run(self, *command, status=0, timeout=150):
        process = self.start(*command)
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            stdout, stderr = process.communicate()
        self.log(f"{stdout[-30000:]}{stderr[-3000:]}[status {process.returncode}]")
        assert status in (None, process.returncode), f"status {process.returncode}, not {status}: {stderr[-200:]}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def build(self, name, *more):
        arguments = [f"tests/gpu/programs/{word}" if word.endswith(".cu") else word for word in PROGRAMS[name]]
        warnings = ["-Werror=all-warnings", f"-Xcompiler=-Wall,-Wextra,-Werror,-ffile-prefix-map={ROOT}/="]
        flags = ["-std=c++20", "-O2", "-g", "-arch=sm_90", "-I.", *warnings, *more]
        self.run("env", "-C", ROOT, os.environ.get("NVCC", "nvcc"), *flags, *arguments, "-o", self.folder / name)
        return f"./{name}"

    def record(self, trace, *command, flags=(), status=0):
        return self.run(self.rewarp, "record", "-o", trace, *flags, "--", *command, status=status)

    def record_passing(self, trace, *command, flags=()):
        """On a busy card, a program with a race may really fail."""
        runs = (self.record(trace, *command, flags=flags, status=None) for _ in range(10))
        assert any(run.returncode == 0 for run in runs), "it never passes"

    def info(self, trace):
        return json.loads(self.run(self.rewarp, "info", trace, "--json").stdout)

    def dump(self, trace):
        return [json.loads(line) for line in self.run(self.rewarp, "dump", trace, "--json").stdout.splitlines()]

    def fuzz(self, *words, status=0):
        return json.loads(self.run(self.rewarp, "fuzz", "--json", *words, status=status, timeout=400).stdout)

    def replay(self, trace, *flags, **options):
        return json.loads(self.run(self.rewarp, "replay", trace, "--json", *flags, **options).stdout or "null")
