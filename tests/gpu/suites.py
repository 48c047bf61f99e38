"""The wheel that REWARP_WHEEL names, in a new environment that sees this Python's packages: pytest and the package."""

import os
import re
import site
import sys
from xml.etree import ElementTree

from harness import HERE, Skipped

SUITE = HERE / "workloads/suite_of_tests.py"
RACY = "test_side_stream[forgets_to_wait]"

READS_A_TENSOR = """
import sys, numpy, rewarp
script = "import torch; x = torch.arange(12., device='cuda').view(3, 4).bfloat16(); print(torch.neg(x).sum().item())"
trace = rewarp.record([sys.executable, "-c", script], "neg.rwt").trace
[negation] = trace.operations(kernel="neg_kernel")
assert rewarp.replay(trace).outputs.checked > 0 and rewarp.check(trace).findings == ()
# The last parameter holds the pointers to the output and the input.
result = trace.buffer("tensor($arg2[0])", after=negation)
assert result.tolist() == (-numpy.arange(12).reshape(3, 4)).tolist(), result
"""


def install(bench):
    if "REWARP_WHEEL" not in os.environ:
        raise Skipped("REWARP_WHEEL does not name a wheel")
    bench.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    [packages] = bench.folder.glob("venv/lib/*/site-packages")
    (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
    python = bench.folder / "venv/bin/python"
    bench.run(python, "-m", "pip", "install", "--no-index", os.environ["REWARP_WHEEL"])
    return python


def pytest_of_pytorch(bench):
    python = install(bench)
    flags = ["--rewarp", "--rewarp-runs=10", "-n4", "--junitxml=junit.xml", "-p", "no:cacheprovider"]
    output = bench.run(python, "-m", "pytest", SUITE, *flags, status=1, timeout=400).stdout
    cases = {case.get("name"): case for case in ElementTree.parse(bench.folder / "junit.xml").iter("testcase")}
    assert [name for name, case in cases.items() if len(case) > 0] == [RACY], "others did not pass"
    report = cases[RACY].findtext("failure")
    lines = [number for number, line in enumerate(SUITE.read_text().splitlines(), 1) if re.search("# .* side$", line)]
    assert "race (confirmed)" in report and all(f"{SUITE.name}:{line}" in report for line in lines), report
    assert "NOT CHECKED" not in output, "some were not checked"
    traces = [trace.name for trace in bench.folder.glob("rewarp-out/*/*.rwt")]
    assert len(traces) == len(cases) - 1 and sum("forgets_to_wait" in name for name in traces) == 1, traces
    return f"the race fails its test, at both lines; {len(cases) - 1} others pass"


def python_package(bench):
    python = install(bench)
    bench.run(python.with_name("rewarp"), "doctor")
    bench.run(python, "-c", READS_A_TENSOR)
    return "recorded, replayed and checked; a bf16 tensor came back with its values and shape"


CHECKS = {"wheel_pytest": pytest_of_pytorch, "wheel_package": python_package}
