"""Checks of `rewarp diff`, and of the debugger's commands for tensors."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

from harness import HERE

SCRIPT = HERE / "workloads/changing.py"


def record_all(bench, command, variants):
    """Each trace is named by its key."""
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(bench.record, f"{name}.rwt", *command, *words) for name, words in variants.items()]
    for run in runs:
        run.result()


def diff(bench, other, status):
    return json.loads(bench.run(bench.rewarp, "diff", "a.rwt", f"{other}.rwt", "--json", status=status).stdout)


def diff_all(bench, changes):
    """The report on the twin, the seconds that it took, and the finding for each change."""
    with ThreadPoolExecutor(4) as pool:
        runs = {change: pool.submit(diff, bench, change, 1) for change in changes}
        began = time.monotonic()
        same = diff(bench, "twin", 0)
        took = time.monotonic() - began
    return same, took, {change: run.result()["findings"][0] for change, run in runs.items()}


def training(*words):
    summaries = {
        "constant": "is 0.9 in A and 0.91 in B",
        "batch": "the upload differs in 1 of 2056",
        "rate": "arguments",
    }

    def check(bench):
        record_all(
            bench, ["python3", SCRIPT, *words], {"a": [], "twin": [], **{change: [change] for change in summaries}}
        )
        same, took, findings = diff_all(bench, summaries)
        lines = SCRIPT.read_text().splitlines()
        launches = [operation for operation in bench.dump("a.rwt") if operation["kind"] == "launch"]
        losses = [launch["id"] for launch in launches if "nll_loss_forward" in launch["kernel"]]
        for change, finding in findings.items():
            assert summaries[change] in finding["summary"], finding
            assert all(lines[site["python"]["line"] - 1].endswith(f"# the {change}") for site in finding["sites"]), (
                finding
            )
            assert sum(loss < finding["sites"][0]["operation"] for loss in losses) == 3 + (change == "rate"), finding
        varying = sum("varies by itself" in note for note in same["notes"])
        assert not any("may read a clock" in note for note in same["notes"]), same["notes"]
        return f"{same['steps']} steps in {same['runs']} runs and {took:.1f} s, {varying} kernels vary"

    return check


def windows(bench):
    """A window that starts in step 2 is set beside the whole recording."""
    bench.record("a.rwt", "python3", SCRIPT)
    launches = [operation["kernel"] for operation in bench.dump("a.rwt") if operation["kind"] == "launch"]
    loss = [place for place, kernel in enumerate(launches) if "nll_loss_forward" in kernel][2]
    for name, words in ("twin", []), ("constant", ["constant"]):
        bench.record(f"{name}.rwt", "python3", SCRIPT, *words, flags=["--launches", f"{loss}-"])
    same, _, findings = diff_all(bench, ["constant"])
    assert any("B starts later" in note for note in same["notes"]), same
    assert "is 0.9 in A and 0.91 in B" in findings["constant"]["summary"], findings
    return f"{same['steps']} steps agree"


def small_program(bench):
    kernels = {"constant": "forward", "rate": "update", "swapped": "subtract", "batch": "", "symbol": "", "fill": ""}
    variants = {"a": [], "twin": ["timing"], **{change: ["timing", change] for change in kernels}}
    record_all(bench, [bench.build("self_checking_two_runs"), "drift"], variants)
    same, _, findings = diff_all(bench, kernels)
    assert any(re.search("accumulate.*varies by itself", note) for note in same["notes"]), same
    assert {change: finding["sites"][0]["kernel"] for change, finding in findings.items()} == kernels, findings
    return f"{len(findings)} changes are named"


def debugged_tensors(bench):
    import numpy

    script = HERE / "workloads/odd_values.py"
    bench.record("t.rwt", "python3", script)
    stop = ["-ex", "break scan_innermost_dim_with_indices", "-ex", "run"]

    def ask(*commands):
        flags = [word for command in commands for word in ("-ex", command)]
        return bench.run(bench.rewarp, "debug", "t.rwt", "--batch", *stop, *flags).stdout

    listed = ask("info tensors odd_values.py")
    found = re.findall(r"^(#t\d+) .* the (\w+) tensor \[(?:8, 512|512, 8)\]", listed, re.M)
    names = {kind: name for name, kind in reversed(found)}  # the uploads come first
    dumps = [f"dump {kind}.npy {name}" for kind, name in names.items()]
    printed = ask(
        f"summary {names['bf16']}", f"search {names['bf16']} > 1e4", "info tensors nonfinite", "info args", *dumps
    )
    assert "NaN: 1, the first at [3, 17]" in printed and "[5, 1] = inf" in printed, printed
    for kind in "bf16", "e4m3", "i64", "f16":
        numpy.testing.assert_array_equal(
            numpy.load(bench.folder / f"{kind}.npy"), numpy.load(bench.folder / f"want_{kind}.npy")
        )
    return "four types are dumped as PyTorch has them"


CHECKS = {
    "diff_bf16": training(),
    "diff_fp16": training("fp16"),
    "diff_llama": training("llama"),
    "diff_window": windows,
    "diff_small_program": small_program,
    "debug_tensors": debugged_tensors,
}
