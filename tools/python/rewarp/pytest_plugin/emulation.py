"""With no NVIDIA driver, a test module that loads one could not even be collected. So pytest gets the emulated one."""

import ctypes
import json
import os
import subprocess
import sys

import pytest

from rewarp.installation import executable, parse_environment

# What the variables that load the emulator held before.
_REPLACED_VARIABLE = "REWARP_PYTEST_REPLACED"
# As it is before conftest files change it, which they do again in each worker.
_FIRST_ENVIRONMENT = dict(os.environ)


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def restart_with_emulated_driver(config: pytest.Config) -> None:
    """Not where another program has called pytest.main, since that would run again."""
    is_command = list(config.invocation_params.args) == sys.argv[1:] and "pytest" in sys.argv[0]
    if _REPLACED_VARIABLE in os.environ or not is_command or _has_driver():
        return
    # `record` knows the variables. Once it has ended, they emulate without recording.
    record = [str(executable()), "record", "--engine=cpu", "-o", os.devnull, "--", "env", "-0"]
    emulating = parse_environment(subprocess.run(record, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout)
    changes = {name: value for name, value in emulating.items() if os.environ.get(name) != value}
    changes[_REPLACED_VARIABLE] = json.dumps({name: os.environ.get(name) for name in changes})
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.stop_global_capturing()
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **changes})


def environment_without_emulator() -> dict[str, str]:
    environment = dict(_FIRST_ENVIRONMENT)
    environment.update(json.loads(environment.pop(_REPLACED_VARIABLE, "{}")))
    return {name: value for name, value in environment.items() if value is not None}
