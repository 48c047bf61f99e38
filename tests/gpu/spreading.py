"""Checks of launchers, and of campaigns that are split and resumed, on a GPU."""

import json
import signal
import sys
import time

from harness import HERE, torchrun


def recorder_in_each_rank(bench):
    record = [bench.rewarp, "record", "-o", "job.rwt", "--", sys.executable, HERE / "workloads/ranks.py"]
    bench.run(*torchrun(2), "--no-python", *record)
    traces = sorted(path.name for path in bench.folder.glob("*.rwt"))
    assert [trace.split(".")[-2] for trace in traces] == ["rank0", "rank1"], traces
    assert [bench.info(trace)["rank"] for trace in traces] == ["0", "1"]
    assert len({bench.replay(trace)["digest"] for trace in traces}) == 2
    return ", ".join(traces)


def logged(bench):
    path = bench.folder / "runs.log"
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


def record_race(bench):
    bench.record("t.rwt", bench.tree / "libexec/rewarp/gallery/missing_wait")


def shards(bench):
    record_race(bench)
    flags = ["--runs", 20, "--out", "out", "--log", "runs.log"]
    for shard in range(3):
        bench.fuzz("t.rwt", "--engine", "gpu", "--shard", f"{shard}/3", *flags, status=None)
    assert len({json.dumps(run["rules"]) for run in logged(bench)}) == len(logged(bench)) == 57
    report = bench.run(bench.rewarp, "report", "out").stdout
    assert report.startswith("fuzz t.rwt: 60 runs; 1 finding\nrace (confirmed)"), report
    return "60 runs in 3 shards"


def resuming(bench):
    record_race(bench)
    words = ["t.rwt", "--engine", "gpu", "--runs", 400, "--resume", "--log", "runs.log"]
    for runs, how in (10, signal.SIGTERM), (100, signal.SIGKILL):
        process = bench.start(bench.rewarp, "fuzz", *words)
        while len(logged(bench)) < runs and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(how)
        bench.log(process.communicate(timeout=60)[1])
    report = bench.fuzz(*words, status=1)
    assert (report["runs"], [finding["certainty"] for finding in report["findings"]]) == (400, ["confirmed"]), report
    assert {run["run"] for run in logged(bench)} == set(range(2, 401))
    bench.replay("t.rwt", "--schedule", report["findings"][0]["schedule"], status=1)
    return f"{len(logged(bench)) - 399} of 400 runs were made again"


CHECKS = {f"campaign_{check.__name__}": check for check in (shards, resuming)} | {
    "launcher_around_record": recorder_in_each_rank
}
