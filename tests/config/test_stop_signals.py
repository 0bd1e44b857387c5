import signal
import subprocess
import sys

from tests.support.processes import ROOT

FORK = """
import os, signal
from workflows.calls.isolation.stop_signals import let_forks_stop
signal.signal(signal.SIGTERM, lambda *_: None)
os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), signal.SIGTERM))
let_forks_stop()
if os.fork():
    print(os.waitstatus_to_exitcode(os.wait()[1]), len(signal.pthread_sigmask(signal.SIG_BLOCK, ())))
"""


def test_a_stop_signal_that_comes_during_a_fork_ends_the_child():
    assert subprocess.check_output([sys.executable, "-c", FORK], cwd=ROOT, text=True) == f"{-signal.SIGTERM} 0\n"
