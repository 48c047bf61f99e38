"""Checks of jobs of several ranks, with real NCCL, on one GPU. No rank is ever left out: NCCL would spin for good."""

import importlib
import sys
from functools import partial
from pathlib import Path

from harness import HERE, torchrun

DISTRIBUTED = HERE / "workloads/distributed.py"


def ranks_of(script, count):
    return [*torchrun(count), HERE / "workloads/as_hosts.py", script]


def line_of(words):
    return 1 + [line.endswith(words) for line in DISTRIBUTED.read_text().splitlines()].index(True)


def record_job(bench, folder, *command, flags=()):
    (bench.folder / folder).mkdir()
    bench.record(f"{folder}/job.rwt", *command, flags=flags)
    traces = sorted((bench.folder / folder).glob("*.rwt"))
    infos = [bench.info(trace) for trace in traces]
    assert all(info["unsupported"] == [] for info in infos), [info["unsupported"] for info in infos]
    return infos


def replays_equal(bench, *words):
    outputs = bench.replay(*words)["outputs"]
    assert outputs["checked"] > 0 and outputs["rounding"] == 0, outputs
    return outputs["checked"]


def replays_together(bench, command, long_steps):
    figures = []
    for folder, steps, flags in ("whole", 4, []), ("window", long_steps, ["--window", 2]):
        infos = record_job(bench, folder, *command, steps, flags=flags)
        assert all((info["first_operation"] > 1) == bool(flags) for info in infos), "a window did not move"
        size = max(info["file_bytes"] for info in infos) / 2**20
        figures.append(f"{folder}: {replays_equal(bench, folder)} outputs, {size:.1f} MiB a rank")
        bench.run(bench.rewarp, "trim", folder, "--rank", 1, "-o", f"{folder}.rwt")
        replays_equal(bench, f"{folder}.rwt")
    assert bench.fuzz("whole", "--runs", 4)["findings"] == []
    return "; ".join(figures)


def distributed(case, ranks, bench):
    return replays_together(bench, [*ranks_of(DISTRIBUTED, ranks), case], 32)


def shared_tensor(setting, bench):
    command = ["env", f"PYTORCH_ALLOC_CONF=expandable_segments:{setting}", sys.executable]
    return replays_together(bench, [*command, HERE / "workloads/shared_tensor.py"], 400)


def exported(case, bench):
    nccl = Path(importlib.import_module("nvidia.nccl").__path__[0]) / "lib"
    program = bench.build("self_checking_exported", "-lcuda", f"-L{nccl}", "-l:libnccl.so.2", f"-Xlinker=-rpath,{nccl}")
    if case == "flag":
        record_job(bench, "job", program, case, 1)
        assert bench.fuzz("job", "--runs", 6)["findings"] == []
        return f"{replays_equal(bench, 'job')} outputs"
    if case != "unawaited":
        figures = replays_together(bench, [program, case], 1000)
        return f"{figures}; {replays_equal(bench, 'whole', '--engine=cpu')} on the CPU"
    record_job(bench, "job", program, case)
    [race] = bench.fuzz("job", "--runs", 6, status=1)["findings"]
    assert race["certainty"] == "confirmed" and [site["rank"] for site in race["sites"]] == [0, 1], race
    return race["summary"]


def library(name, known_races, bench):
    record_job(bench, "job", *ranks_of(HERE / f"workloads/{name}.py", 2))
    checked = replays_equal(bench, "job")
    findings = bench.fuzz("job", "--runs", 4, status=None)["findings"]
    for finding in findings:
        assert any(place in finding["sites"][0]["description"] for place in known_races), finding
    return f"{checked} outputs, {[finding['certainty'] for finding in findings]} known races"


def reductions(ranks, bench):
    record_job(bench, "job", "env", "NCCL_ALGO=Ring", *ranks_of(DISTRIBUTED, ranks), "reductions", 1)
    return f"{replays_equal(bench, 'job')} outputs"


def rounds(case, ranks, variables, bench):
    record_job(bench, "job", "env", *variables, *ranks_of(DISTRIBUTED, ranks), case, 4)
    outputs = [trace["outputs"] for trace in bench.replay("job")["traces"]]
    assert all(one["rounding"] > 0 for one in outputs), outputs
    assert bench.fuzz("job", "--runs", 4)["findings"] == []
    return outputs[-1]


def peer_data(case, bench):
    record_job(bench, "job", *ranks_of(DISTRIBUTED, 2), case, 4, flags=["--peer-data", "keep"])
    return f"{replays_equal(bench, 'job/job.rwt')} outputs"


def parked(bench):
    record_job(bench, "job", *ranks_of(DISTRIBUTED, 4), "large", 4)
    report = bench.replay("job")
    assert report["outputs"] == {"checked": 16, "differing": 0, "rounding": 0}, report
    [note] = [note for note in report["notes"] if "took turns" in note]
    return note


def unawaited(bench):
    record_job(bench, "job", *ranks_of(DISTRIBUTED, 2), "unawaited", 3)
    [race] = bench.fuzz("job/job.rwt", "--runs", 6, status=1)["findings"]
    assert [site["python"]["line"] for site in race["sites"]] == [line_of("# sums"), line_of("# steps")], race
    return race["summary"]


def late(bench):
    record_job(bench, "job", *ranks_of(DISTRIBUTED, 2), "late", 4)
    printed = bench.run(bench.rewarp, "report", "job").stdout
    [note] = [line for line in printed.splitlines() if "rank 1 came" in line]
    assert f"distributed.py:{line_of('# awaited')}" in note, note
    return note


def hung(bench):
    """The tutorial's flags, with a rank that is later than the time-out."""
    (bench.folder / "job").mkdir()
    command = *ranks_of(DISTRIBUTED, 2), "late", 4
    bench.record("job/job.rwt", *command, flags=["--window", 60, "--hang-timeout", 6], status=124)
    printed = bench.run(bench.rewarp, "report", "job", status=None).stdout
    assert "rank 1 never came" in printed, printed
    for mark in ("# awaited", "# late"):
        assert f"distributed.py:{line_of(mark)}" in printed, printed
    return next(line for line in printed.splitlines() if "never came" in line)


CHECKS = {
    **{f"job_{case}_{ranks}": partial(distributed, case, ranks) for case in ("ddp", "fsdp") for ranks in (2, 4)},
    "job_pipeline": partial(distributed, "pipeline", 3),
    "job_graphed": partial(distributed, "graphed", 2),
    "job_shared_tensor": partial(shared_tensor, False),
    "job_shared_segments": partial(shared_tensor, True),
    **{f"job_exported_{case}": partial(exported, case) for case in ("turns", "pool", "unawaited", "flag")},
    "job_llama_trainer": partial(library, "llama_trainer", []),
    # It builds DDP on a stream of its own, for which nothing waits.
    "job_lightning_module": partial(library, "lightning_module", ["_setup_model"]),
    **{f"job_reductions_{ranks}": partial(reductions, ranks) for ranks in (3, 4)},
    "job_tree": partial(rounds, "ddp", 4, ["NCCL_ALGO=allreduce:tree"]),
    "job_drifting": partial(rounds, "drifting", 2, []),
    **{f"job_peer_data_{case}": partial(peer_data, case) for case in ("ddp", "graphed")},
    **{f"job_{check.__name__}": check for check in (parked, unawaited, late, hung)},
}
