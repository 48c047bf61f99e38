"""Checks of jobs of several ranks, with real NCCL, on one GPU. No rank is ever left out: NCCL would spin for good."""

import sys
from functools import partial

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


def replays_together(bench, command, long_steps):
    figures = []
    for folder, steps, flags in ("whole", 4, []), ("window", long_steps, ["--window", 2]):
        infos = record_job(bench, folder, *command, steps, flags=flags)
        assert all((info["first_operation"] > 1) == bool(flags) for info in infos), "a window did not move"
        outputs = bench.replay(folder)["outputs"]
        bench.run(bench.rewarp, "trim", folder, "--rank", 1, "-o", f"{folder}.rwt")
        alone = bench.replay(f"{folder}.rwt")["outputs"]
        assert outputs["checked"] > 0 and alone["checked"] > 0
        size = max(info["file_bytes"] for info in infos) / 2**20
        figures.append(f"{folder}: {outputs['checked']} outputs, {outputs['rounding']} rounding, {size:.1f} MiB a rank")
    assert bench.fuzz("whole", "--runs", 4)["findings"] == []
    return "; ".join(figures)


def distributed(case, ranks, bench):
    return replays_together(bench, [*ranks_of(DISTRIBUTED, ranks), case], 32)


def library(name, bench):
    record_job(bench, "job", *ranks_of(HERE / f"workloads/{name}.py", 2))
    outputs = bench.replay("job")["outputs"]
    assert outputs["checked"] > 0 and bench.fuzz("job", "--runs", 4)["findings"] == []
    return f"{outputs['checked']} outputs, {outputs['rounding']} rounding"


def shared_tensor(bench):
    return replays_together(bench, [sys.executable, HERE / "workloads/shared_tensor.py"], 400)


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
    **{f"job_{name}": partial(library, name) for name in ("llama_trainer", "lightning_module")},
    **{f"job_{check.__name__}": check for check in (shared_tensor, unawaited, late, hung)},
}
