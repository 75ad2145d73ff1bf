import signal
import subprocess
import sys

KILLED_PARENT = """
import os, signal
from boldcast.study.processes import open_fork_pool
with open_fork_pool(2) as pool:
    print(pool.submit(abs, -7).result(), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_exit_with_killed_parent():
    # A surviving worker would keep the pipe open until the timeout.
    process = subprocess.run([sys.executable, "-c", KILLED_PARENT], capture_output=True, timeout=60)
    assert (process.stdout, process.returncode) == (b"7\n", -signal.SIGKILL)
