"""Checks of jobs of several ranks, with real NCCL, on one GPU. No rank is ever left out: NCCL would spin for good."""

import sys
from functools import partial

from harness import HERE, torchrun

DISTRIBUTED = HERE / "workloads/distributed.py"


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
    return replays_together(bench, [*torchrun(ranks), DISTRIBUTED, case], 2400 // ranks**2)


def shared_tensor(bench):
    return replays_together(bench, [sys.executable, HERE / "workloads/shared_tensor.py"], 400)


def unawaited(bench):
    record_job(bench, "job", *torchrun(2), DISTRIBUTED, "unawaited", 3)
    [race] = bench.fuzz("job/job.rwt", "--runs", 6, status=1)["findings"]
    assert [site["python"]["line"] for site in race["sites"]] == [line_of("# sums"), line_of("# steps")], race
    return race["summary"]


def late(bench):
    record_job(bench, "job", *torchrun(2), DISTRIBUTED, "late", 4)
    printed = bench.run(bench.rewarp, "report", "job").stdout
    [note] = [line for line in printed.splitlines() if "rank 1 came" in line]
    assert f"distributed.py:{line_of('# awaited')}" in note, note
    return note


CHECKS = {
    **{f"job_{case}_{ranks}": partial(distributed, case, ranks) for case in ("ddp", "fsdp") for ranks in (2, 4)},
    "job_pipeline": partial(distributed, "pipeline", 3),
    **{f"job_{check.__name__}": check for check in (shared_tensor, unawaited, late)},
}
