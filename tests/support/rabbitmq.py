"""A RabbitMQ server of the tests' own: on loopback, with its own folder, ports and port mapper."""

import contextlib
import os
import shutil
import signal
import subprocess

import amqp

from tests.support.processes import free_port
from tests.support.waiting import eventually

USER, PASSWORD = "stepwell", "only-for-tests"


@contextlib.contextmanager
def serving(folder, port=None):
    """Gives its port. Debian's command on PATH is a wrapper that changes to the system's user and folders."""
    server = shutil.which("rabbitmq-server", path=f"/usr/lib/rabbitmq/bin:{os.environ['PATH']}")
    assert server, "Install RabbitMQ: apt-get install rabbitmq-server"
    port, mapper, log = port or free_port(), str(free_port()), folder / "output"
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n"
        f"default_user = {USER}\ndefault_pass = {PASSWORD}\n"
    )
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": folder,
        "LANG": "C.UTF-8",
        "ERL_EPMD_PORT": mapper,
        "RABBITMQ_NODENAME": f"stepwell{port}@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONF_ENV_FILE": folder / "none",
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "none.config",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "log",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
    }
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        for command in (["epmd", "-address", "127.0.0.1", "-port", mapper], [server]):
            process = subprocess.Popen(
                command, env=environment, cwd=folder, stdout=output, stderr=output, start_new_session=True
            )
            stack.callback(_kill, process)
        eventually(lambda: process.poll() is not None or _answers(port), 180)
        assert process.poll() is None, log.read_text()
        yield port


def client(port):
    return amqp.Connection(f"127.0.0.1:{port}", USER, PASSWORD)


def _answers(port):
    with contextlib.suppress(OSError, amqp.AMQPError), client(port):
        return True


def _kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
