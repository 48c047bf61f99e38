"""The `rewarp` command of a wheel. It becomes the real one, so signals and statuses need no passing on."""

import os
import signal
import sys
from pathlib import Path

from rewarp.installation import executable, parse_environment, with_nvidia_wheels


def main() -> None:
    # Python ignores these signals and may set LC_CTYPE. A recorded program must inherit neither.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    environment = parse_environment(Path("/proc/self/environ").read_bytes())
    os.execve(executable(), [str(executable()), *sys.argv[1:]], with_nvidia_wheels(environment))


if __name__ == "__main__":
    main()
