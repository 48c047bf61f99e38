"""Checks that NVIDIA's driver keeps the rules of docs/cuda-rules.md as rewarp has them."""

import sys

from harness import HERE

# What each case of tests/emulated/cuda_rules.cu prints once it is fixed. None of these uses managed memory.
LAUNCHES = {
    "chain": 6,
    "brokenLink": 6,
    "programmaticEvent": 6,
    "launchEvent": 6,
    "capturedChain": 6,
    "capturedEvent": 6,
    "blockSize": 603,
    "requiredCluster": 4,
}
# The driver does not keep to the reference in batchFromPageable and peerCopy, as that page says.
COPIES = {
    "batchOverlap": 5,
    "batchSourceReused": 7,
    "hostToHost": 6,
    "syncMemopsOfContext": 6,
    "syncMemopsOfPointer": 1,
    "elapsedTime": 6,
    "twoMappings": 6,
    "unmap": 1,
}
# Their races need no sight of a kernel's wait, so a GPU's footprints show them.
BROKEN = ("launchEvent", "capturedLaunchEvent", "copyAfterTrigger", "batchOverlap", "twoMappings")


def build(bench):
    return bench.build("self_checking_cuda_rules", "-lineinfo", "-cudart=shared", "-lcuda")


def failures_of(cases, check):
    """Tries them all, so that one run tells of each."""
    failures = []
    for name in cases:
        try:
            check(name)
        except AssertionError as error:
            failures.append(f"{name}: {error}"[:90])
    assert not failures, "; ".join(failures)
    return f"{len(cases)} cases"


def kept(values):
    def check(bench):
        program = build(bench)

        def one(name):
            printed = bench.record("t.rwt", program, name, "fixed").stdout
            assert printed == f"{values[name]}\n", f"printed {printed!r}"
            bench.replay("t.rwt", "--engine", "gpu")
            bench.fuzz("t.rwt", "--engine", "cpu", "--runs", 4)

        return failures_of(values, one)

    return check


def broken(bench):
    program = build(bench)

    def one(name):
        bench.record("t.rwt", program, name)
        findings = bench.fuzz("t.rwt", "--engine", "gpu", "--runs", 4, status=1)["findings"]
        assert "race" in [finding["kind"] for finding in findings], "no race"

    return failures_of(BROKEN, one)


def device_updatable(bench):
    bench.record("t.rwt", build(bench), "deviceUpdatable")
    assert "device-updatable" in bench.run(bench.rewarp, "replay", "t.rwt", status=4).stderr
    return "refused"


def without_numa(bench):
    bench.record("t.rwt", build(bench), "hostToHost", "fixed")
    replay = [bench.rewarp, "replay", "t.rwt", "--engine", "gpu"]
    bench.run(sys.executable, HERE / "workloads/without_numa.py", *replay)
    return "replayed"


CHECKS = {
    "rules_launches": kept(LAUNCHES),
    "rules_copies": kept(COPIES),
    "rules_broken": broken,
    "rules_device_updatable": device_updatable,
    "rules_without_numa": without_numa,
}
