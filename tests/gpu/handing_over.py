"""Checks of launches that a GPU hands to the CPU engine."""

from functools import partial

from fuzzing import rate_of, timed_fuzz
from harness import HERE
from viewing import debug

SCRIPT = HERE / "workloads/split_product.py"
RACY_LINE = next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1) if "# the race" in line)


def handed_over(report):
    return [check for check in report["hand_over"] if check["blocks_run"] > 0]


def the_race(report):
    [finding] = report["findings"]
    assert (finding["kind"], finding["certainty"]) == ("race", "confirmed"), finding
    assert {(site["file"], site["line"]) for site in finding["sites"]} == {(str(SCRIPT), RACY_LINE)}, finding
    return finding


def split_product(side, bench):
    bench.record("fixed.rwt", "python3", SCRIPT, side, "fixed")
    [check] = handed_over(bench.fuzz("fixed.rwt", "--runs", 10))
    assert check["orders"] > 1 and check["shortfall"] is None, check
    bench.record("t.rwt", "python3", SCRIPT, side)
    report, seconds = timed_fuzz(bench, "t.rwt", status=1)
    finding = the_race(report)
    [check] = handed_over(report)
    assert (check["blocks_run"] < check["blocks"]) == (side > 1024), check
    rate_of(bench, "t.rwt", finding, 5)
    [second] = debug(bench, "t.rwt", "second", flags=["--schedule", finding["schedule"]])
    assert f"split_product.py:{RACY_LINE}" in second, second
    return f"confirmed in {check['blocks_run']} of {check['blocks']} blocks, {seconds:.1f} s"


def stepping_and_trimming(bench):
    bench.record("t.rwt", "python3", SCRIPT, 64, "fixed")
    commands = ["break split_product", "run", "step", "next", "info warps", "delete", "break divergence", "continue"]
    _, before, inside, _, warps, _, _, end = debug(bench, "t.rwt", *commands)
    assert "Before operation" in before and "split_product.py" in inside and "warp 0" in warps, (inside, warps)
    assert "is hit" not in end, end
    bench.record("t.rwt", "python3", SCRIPT, 64)
    refusal = bench.run(bench.rewarp, "fuzz", "t.rwt", "--engine", "cpu", status=4).stderr
    assert "trim --kernel split_product" in refusal, refusal
    bench.run(bench.rewarp, "trim", "--kernel", "split_product", "t.rwt", "-o", "kernel.rwt")
    the_race(bench.fuzz("kernel.rwt", "--engine", "cpu", status=1))
    return "stepped, and confirmed in the trimmed trace"


def clean(command, bench):
    bench.record("t.rwt", *command(bench))
    _, without = timed_fuzz(bench, "t.rwt", "--no-hand-over", status=0)
    report, seconds = timed_fuzz(bench, "t.rwt", status=0)
    checks = handed_over(report)
    short = sorted({check["shortfall"] for check in checks if check["shortfall"]})
    return f"{len(checks)} launches handed over, {without:.1f} s without and {seconds:.1f} s with; short: {short}"


def workload(name, _bench):
    return ["python3", HERE / "workloads" / f"{name}.py"]


def program(name, bench):
    return [bench.build(name)]


def surface_race(bench):
    bench.record("t.rwt", bench.build("self_checking_textures"), "thread-race")
    report = bench.fuzz("t.rwt", "--runs", 10, status=1)
    [finding], [check] = report["findings"], handed_over(report)
    assert finding["kind"] == "race" and check["shortfall"] is None, report
    return f"a race on a surface, {finding['certainty']}"


CHECKS = {
    "hand_over_surface": surface_race,
    **{f"hand_over_split_{side}": partial(split_product, side) for side in (64, 2048)},
    "hand_over_step_trim": stepping_and_trimming,
    **{
        f"hand_over_clean_{name}": partial(clean, partial(workload, name))
        for name in ("transformer", "compiled", "triton_kernels")
    },
    **{
        f"hand_over_clean_{name}": partial(clean, partial(program, name))
        for name in ("variables", "control_flow", "teamwork", "thrust_cublas")
    },
}
