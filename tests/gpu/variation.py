"""Checks of jobs whose results vary by themselves."""

from harness import HERE


def expect_only_drift(bench, script, note, runs):
    bench.record("t.rwt", "python3", HERE / "workloads" / script)
    replay = bench.replay("t.rwt")
    assert replay["outputs"]["rounding"] > 0 and note in replay["notes"][0], replay
    campaign = bench.fuzz("t.rwt", "--runs", runs)
    return f"{replay['outputs']['rounding']} outputs drift, no finding in {campaign['runs']} runs"


def drift_alone(bench):
    return expect_only_drift(bench, "drifting.py", "indexFunc", 20)


def drift_of_scans(bench):
    return expect_only_drift(bench, "running_sums.py", "adds floats across blocks", 8)


def drift_before_race(bench):
    script = HERE / "workloads/drifting.py"
    bench.record("t.rwt", "python3", script, "racy")
    [finding] = bench.fuzz("t.rwt", "--runs", 10, status=1)["findings"]
    assert (finding["kind"], finding["certainty"]) == ("race", "confirmed"), finding
    lines = script.read_text().splitlines()
    for site, words in zip(finding["sites"], ["one side", "other side"], strict=True):
        assert words in lines[site["python"]["line"] - 1], site
    again = bench.replay("t.rwt", "--schedule", finding["schedule"], status=1)["findings"][0]
    assert again["certainty"] == "confirmed", again
    return f"confirmed at run {finding['run']}"


def varying_kernel(bench):
    bench.record("t.rwt", "python3", HERE / "workloads/lost_update.py")
    [finding] = bench.fuzz("t.rwt", "--runs", 20, "--no-hand-over", status=1)["findings"]
    assert [site["kernel"] for site in finding["sites"]] == ["sum_rows"], finding
    return f"named at run {finding['run']}"


CHECKS = {check.__name__: check for check in (drift_alone, drift_of_scans, drift_before_race, varying_kernel)}
