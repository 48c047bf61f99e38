"""Checks of `rewarp fuzz` on a GPU."""

import re
import shutil
import time
from functools import partial

from harness import HERE, ROOT, Skipped

SANITIZERS = [["memcheck", "--track-stream-ordered-races", "all"], ["racecheck"], ["initcheck"], ["synccheck"]]


def timed_fuzz(bench, *words, status):
    began = time.monotonic()
    return bench.fuzz(*words, status=status), time.monotonic() - began


def rate_of(bench, trace, finding, tries=100):
    again = bench.replay(trace, "--schedule", finding["schedule"], "--runs", tries, status=1)["findings"][0]
    assert again["kind"] == finding["kind"], again
    shown = again["repeats"]["shown"]
    assert shown >= tries * (0.9 if finding["repeats"] else 1), f"{shown} of {tries}"
    return shown


def gallery(name, bench):
    program = bench.tree / "libexec/rewarp/gallery" / name
    flags = ["--host-reads", "on"] if name == "early_host_read" else []
    bench.record("fixed.rwt", f"{program}_fixed", flags=flags)
    bench.fuzz("fixed.rwt")
    bench.record_passing("t.rwt", program, flags=flags)
    report, seconds = timed_fuzz(bench, "t.rwt", status=1)
    finding = report["findings"][0]
    assert all(site["file"].endswith(f"{name}.cu") for site in finding["sites"]), finding
    located = [site for site in finding["sites"] if site["gpu_thread"]]
    assert all(site["line"] != site["call"]["line"] for site in located), finding
    shown = rate_of(bench, "t.rwt", finding)
    found = f"{finding['kind']} ({finding['certainty']}) at run {finding['run']} on the {report['engine']}"
    return f"{found}, {seconds:.1f} s, {shown} of 100"


def sanitizer(name, bench):
    if shutil.which("compute-sanitizer") is None:
        raise Skipped("no compute-sanitizer")
    program = bench.tree / "libexec/rewarp/gallery" / name
    reporting = []
    for tool in SANITIZERS:
        said = bench.run("compute-sanitizer", "--tool", *tool, program, status=None).stdout
        if int(re.search(r"SUMMARY: (\d+)", said)[1]) > 0:
            reporting.append(tool[0])
    return ", ".join(reporting) or "nothing"


def pytorch(name, bench):
    script = HERE / "workloads" / f"{name}.py"
    bench.record("fixed.rwt", "python3", script, "fixed")
    bench.fuzz("fixed.rwt")
    bench.record("t.rwt", "python3", script)
    report, seconds = timed_fuzz(bench, "t.rwt", "--save-footprints", "t.rwt", status=1)
    lines = script.read_text().splitlines()
    finding = report["findings"][0]
    assert (finding["kind"], finding["certainty"]) == ("race", "confirmed"), finding
    for site, words in zip(finding["sites"], ["one side", "other side"], strict=True):
        assert words in lines[site["python"]["line"] - 1], site
    shown = rate_of(bench, "t.rwt", finding)
    offline = bench.fuzz("t.rwt", "--engine", "cpu", status=1)["findings"]
    assert [site["operation"] for site in finding["sites"]] in [[s["operation"] for s in f["sites"]] for f in offline]
    return f"{len(report['findings'])} findings, the first at run {finding['run']}, {seconds:.0f} s, {shown} of 100"


def clean_workload(name, bench):
    bench.record("t.rwt", "python3", HERE / "workloads" / f"{name}.py")
    report, seconds = timed_fuzz(bench, "t.rwt", "--time", 120, "--runs", 50, status=0)
    return f"no finding in {report['runs']} runs, {seconds:.0f} s"


def copy_engines(bench):
    program = bench.build("copy_engines")
    for kind in ("async", "bulk", "tensor"):
        bench.record("fixed.rwt", program, kind, "ordered")
        bench.fuzz("fixed.rwt", "--runs", 10)
        bench.record("t.rwt", program, kind)
        [finding] = bench.fuzz("t.rwt", "--runs", 10, status=1)["findings"]
        sites = [(site["kernel"], site["access"]) for site in finding["sites"]]
        assert (finding["certainty"], sites) == ("confirmed", [("store", "write"), ("load", "read")]), finding
    return "asynchronous, bulk and tensor copies each race"


def static_runtime(bench):
    """The locks of a CUDA runtime that is linked into the program must not pass for the program's."""
    for fixed in (0, 1):
        bench.record("t.rwt", bench.build("static_event", f"-DFIXED={fixed}"))
        bench.fuzz("t.rwt", status=1 - fixed)
    return "found, and the twin is clean"


def live(bench):
    program = bench.tree / "libexec/rewarp/gallery/missing_wait"
    eager = ["env", "CUDA_MODULE_LOADING=EAGER"]  # or each first launch waits for all that is running
    bench.fuzz("--runs", 8, "--jobs", 4, "--", *eager, f"{program}_fixed")
    report = bench.fuzz("--runs", 24, "--jobs", 4, "--", *eager, program, status=1)
    assert report["findings"][0]["kind"] == "race", report
    assert bench.replay(report["kept_traces"][0], "--match")["matched"]
    return report["notes"][-1]


def named_once(bench):
    """The runs of a batch go on delaying a kernel that its first run has named."""
    bench.record("t.rwt", bench.tree / "libexec/rewarp/gallery/missing_barrier")
    seeds = range(4)
    for seed in seeds:
        findings = bench.fuzz("t.rwt", "--seed", seed, "--runs", 20, "--no-hand-over", status=1)["findings"]
        assert len(findings) == 1, (seed, [finding["summary"] for finding in findings])
    return f"one finding with each of {len(seeds)} seeds"


def merge_sort(bench):
    bench.record("t.rwt", bench.build("merge_sort"))
    reports = [bench.fuzz("t.rwt", "--engine", engine, status=None) for engine in ("cpu", "gpu")]
    return "; ".join(
        f"{r['engine']}: {[(f['kind'], f['certainty'], f['repeats']) for f in r['findings']]}" for r in reports
    )


def warm_runs(bench):
    """A worker keeps its code and memory, and must still begin each run as a new process would."""
    bench.record("t.rwt", bench.build("variables"))
    bench.replay("t.rwt", "--save-schedule", "s.json")
    report = bench.replay("t.rwt", "--schedule", "s.json", "--runs", 5)
    assert report["findings"] == [] and report["outputs"]["checked"] == 2, report
    return "5 runs in one process"


GALLERY = sorted(path.stem for path in ROOT.glob("kernels/gallery/*.cu"))
WORKLOADS = ["transformer", "resnet", "gpt2", "compiled", "side_streams", "jax_gradient", "cupy_fft", "triton_softmax"]
WORKLOADS += ["llama_trainer", "timm_prefetch", "lightning_module"]
BUGGY = ["forgets_wait_stream", "forgets_record_stream", "reuses_pinned_batch"]
SINGLE = [copy_engines, static_runtime, live, named_once, merge_sort, warm_runs]
CHECKS = {
    **{f"fuzz_clean_{name}": partial(clean_workload, name) for name in WORKLOADS},
    **{f"fuzz_torch_{name}": partial(pytorch, name) for name in BUGGY},
    **{f"fuzz_gallery_{name}": partial(gallery, name) for name in GALLERY},
    **{f"fuzz_{check.__name__}": check for check in SINGLE},
    **{f"sanitizer_{name}": partial(sanitizer, name) for name in GALLERY},
}
