"""Tensor maps and their copies, on a GPU and on the CPU engine."""

from differential import FORMS
from harness import Skipped

MISTAKES = ("odd-start", "negative", "misaligned", "misaligned-tensor", "rank", "mode", "type")


def require_sm_90(bench):
    if bench.run("__nvcc_device_query").stdout.strip() != "90":
        raise Skipped("the engine has the tensor copies of sm_90")


def tensor_forms(bench):
    require_sm_90(bench)
    script = ["env", "-C", FORMS, "python3", "-B", "run_tensors.py"]
    printed = bench.record("forms_tensors.rwt", *script, flags=["--keep-bytes", 0]).stdout
    outputs = bench.replay("forms_tensors.rwt", "--engine", "cpu")["outputs"]
    assert outputs == {"checked": int(printed.split()[0]), "differing": 0, "rounding": 0}, outputs
    return printed.strip()


def tensor_notes(bench):
    """Hooks, CUPTI and the emulator note the same arguments and bytes."""
    require_sm_90(bench)
    program = bench.build("self_checking_tensor_maps", "-cudart=shared")
    notes = []
    for flags in ([], ["--capture", "cupti"], ["--engine", "cpu"]):
        bench.record("trace.rwt", program, "arguments", flags=flags)
        notes.append(bench.info("trace.rwt")["tensor_maps"])
    assert notes[0] and notes[0] == notes[1] == notes[2], [len(found) for found in notes]
    return f"{len(notes[0])} shapes"


def tensor_mistakes(bench):
    require_sm_90(bench)
    program = bench.build("self_checking_tensor_maps", "-cudart=shared")
    for mistake in MISTAKES:
        real = bench.run(program, "mistake", mistake).stdout
        emulated = bench.record("trace.rwt", program, "mistake", mistake, flags=["--engine", "cpu"], status=None).stdout
        assert real == emulated != "cudaSuccess\n", (mistake, real, emulated)
    return f"{len(MISTAKES)} illegal copies give the same errors"


CHECKS = {check.__name__: check for check in (tensor_forms, tensor_notes, tensor_mistakes)}
