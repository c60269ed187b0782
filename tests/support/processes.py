"""Running footfall, and servers for it, as a user would."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def environment(**extra):
    # A test's own Spark, if one has started, must not leak into the child.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYSPARK", "MLFLOW"))}
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return inherited | quiet | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


def execute(*command, check=True, cwd=None, **env):
    done = subprocess.run(
        list(map(str, command)),
        env=environment(**env),
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1200,
    )
    assert done.returncode == 0 or not check, done.stdout[-6000:]
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def processes_naming(path):
    return [p for p in psutil.process_iter(["cmdline"]) if str(path) in (p.info["cmdline"] or ())]


def kill(process):
    """With everything that it started, and no chance to tidy up."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def started(*command, log, port=None, user=None, **env):
    """Yields once `port` is open on loopback."""
    with log.open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment(**env),
            cwd=log.parent,
            user=user,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        if port:
            wait_until(lambda: _is_open(port) or process.poll() is not None)
            assert process.poll() is None, log.read_text()[-3000:]
        yield process
    finally:
        kill(process)


@contextmanager
def mlflow_server(folder, port, *options, **env):
    address = ("--host", "127.0.0.1", "--port", port, "--workers", 1)
    with started(
        "mlflow", "server", *address, *options, log=folder / "mlflow.log", port=port, **env
    ) as process:
        yield process


def wait_until(condition, timeout_s=240):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
