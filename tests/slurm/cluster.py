"""A private Slurm cluster of one node, in a temporary folder, with Debian's daemons."""

import getpass
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Its cores are made up, so that several tasks run at once on any machine. Nothing listens beyond the loopback.
CONFIGURATION = """
ClusterName=rewarp
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return answer


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def end_jobs():
    ask("scancel", "--me")
    wait_until(lambda: not ask("squeue", "--noheader"), "the jobs to end")


@contextmanager
def cluster():
    """Slurm's commands reach it through SLURM_CONF, which this sets."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rewarp-slurm-")))
        folder.chmod(0o755)  # munged insists
        for name in "state", "spool":
            (folder / name).mkdir()
        host = socket.gethostname().split(".")[0]
        settings = CONFIGURATION.format(folder=folder, host=host, ports=free_ports(2), user=getpass.getuser())
        (folder / "slurm.conf").write_text(settings)
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        stack.callback(os.environ.pop, "SLURM_CONF")
        log = stack.enter_context(open(folder / "log", "a"))

        def start(daemon, *flags):
            process = subprocess.Popen([f"/usr/sbin/{daemon}", *flags], stdout=log, stderr=log, cwd=folder)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        try:
            subprocess.run(["/usr/sbin/mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)
            files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
            start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
            wait_until((folder / "munge.socket").exists, "munged", 10)
            start("slurmctld", "-D")
            start("slurmd", "-D")
            wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", "the node", 30)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{(folder / 'log').read_text()}") from None
        stack.callback(end_jobs)
        yield
