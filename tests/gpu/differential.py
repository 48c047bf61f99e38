"""Records the forms of tests/differential, and replays them on the CPU engine."""

from harness import ROOT, Skipped

FORMS = ROOT / "tests/differential"
# A hash is enough where all bits must be equal.
SUITES = {"exact": ["--keep-bytes", 0], "bounded": [], "products": ["--keep-bytes", 0]}
SUITES |= {"textures": ["--keep-bytes", 0], "bounded_textures": []}


def instruction_forms(bench):
    if bench.run("__nvcc_device_query").stdout.strip() != "90":
        raise Skipped("the engine gives the bits of sm_90")
    seen = []
    for suite, flags in SUITES.items():
        trace = f"forms_{suite}.rwt"
        # Relative paths keep this machine's out of the traces.
        script = ["env", "-C", FORMS, "python3", "-B", "run_forms.py", suite]
        count = int(bench.record(trace, *script, flags=flags).stdout.split()[0])
        outputs = bench.replay(trace, "--engine", "cpu")["outputs"]
        assert (outputs["checked"], outputs["differing"]) == (count, 0), outputs
        assert (outputs["rounding"] > 0) == suite.startswith("bounded"), outputs
        seen.append(f"{count} {suite} forms ({outputs['rounding']} rounding)")
    return ", ".join(seen)
