"""Runs a script under torchrun as if each rank had a host to itself: `as_hosts.py SCRIPT ARGUMENT...`.

NCCL refuses two ranks on one card, unless it takes them for two hosts.
"""

import os
import runpy
import sys

rank = os.environ["RANK"]
os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(LOCAL_RANK="0", LOCAL_WORLD_SIZE="1", GROUP_RANK=rank)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
