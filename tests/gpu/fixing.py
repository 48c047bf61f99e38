"""Runs that start from a window's latest snapshot, and the lines and fixes of races between streams."""

from harness import ROOT

LATEST = ("--from", "latest")


def latest_snapshot(bench):
    program = bench.build("self_checking_long_job", "-lineinfo")
    for _ in range(4):  # the job may end just as a snapshot is taken
        bench.record("t.rwt", program, 100, 10, "fault", "large", flags=["--window", 0.3], status=3)
        latest = bench.info("t.rwt")["latest_snapshot"] or {"first_operation": 2**63}
        later = [op for op in bench.dump("t.rwt") if op["kind"] == "download" and op["id"] >= latest["first_operation"]]
        if later:
            break
    assert later, "no recording has a step behind its latest snapshot"
    whole = bench.replay("t.rwt", status=1)
    late = bench.replay("t.rwt", *LATEST, status=1)
    assert (late["outputs"]["checked"], late["outputs"]["differing"]) == (len(later), 0), late["outputs"]
    assert whole["outputs"]["checked"] > len(later), whole["outputs"]
    [finding] = late["findings"]
    assert (finding["kind"], finding["sites"][0]["kernel"]) == ("fault", "gather"), finding
    assert bench.replay("t.rwt", "--schedule", finding["schedule"], status=1)["outputs"] == late["outputs"]
    return f"{len(later)} of {whole['outputs']['checked']} outputs lie behind it"


def missing_waits(bench):
    """NVIDIA's static runtime has other frames than the emulated one, and a GPU other footprints."""
    program = bench.build("self_checking_missing_waits", "-lineinfo")
    lines = (ROOT / "tests/emulated/missing_waits.cu").read_text().splitlines()
    bench.record("t.rwt", program, "eachKind")
    sites = [op["site"] for op in bench.dump("t.rwt") if op["kind"] == "launch"]
    assert len(sites) == 4 and all(site.startswith("cudaLaunchEachKind (") for site in sites), sites
    for name, waits in ("twentyPairs", ["first of five"]), ("helperMisusedTwice", ["first misuse", "second misuse"]):
        bench.record("t.rwt", program, name)
        findings = bench.fuzz("t.rwt", "--levels", "streams", "--runs", 24, status=1)["findings"]
        races = [finding for finding in findings if finding["kind"] == "race"]
        assert len(races) == len(waits), findings
        for number, words in zip(sorted(race["edits"][1]["line"] for race in races), waits, strict=True):
            assert words in lines[number - 1], (words, number)
    return "one finding for each missing wait, at its line"


CHECKS = {check.__name__: check for check in (latest_snapshot, missing_waits)}
