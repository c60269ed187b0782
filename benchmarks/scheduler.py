"""A real Airflow on loopback, in an environment that has only `dags/` and what it requires."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
ENVIRONMENT = ROOT / "var/airflow-environment"


@dataclass(frozen=True)
class Scheduler:
    address: str

    def ask(self, method: str, path: str, **body: Any) -> Any:
        data, headers = (
            json.dumps(body).encode() if body else None,
            {"Content-Type": "application/json"},
        )
        request = urllib.request.Request(
            f"{self.address}/api/v2/{path}", data, headers, method=method
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def unpause(self, dag_id: str) -> None:
        """Waits until the DAG is parsed."""
        _wait(lambda: self.ask("PATCH", f"dags/{dag_id}", is_paused=False), timeout_s=120)

    def trigger(self, dag_id: str, **conf: str) -> str:
        """Returns the run's path."""
        run = self.ask("POST", f"dags/{dag_id}/dagRuns", logical_date=None, conf=conf)
        return f"dags/{dag_id}/dagRuns/{run['dag_run_id']}"

    def finished(self, run: str) -> dict[str, Any]:
        _wait(lambda: self.ask("GET", run)["end_date"], pause_s=3)
        return self.ask("GET", run)

    def night_s(self, dag_ids: list[str], **conf: str) -> float:
        """From the first run's start to the last one's end."""
        runs = list(map(self.finished, [self.trigger(dag_id, **conf) for dag_id in dag_ids]))
        if failed := [run["dag_id"] for run in runs if run["state"] != "success"]:
            raise RuntimeError(f"{failed} failed.")
        times = [
            datetime.fromisoformat(run[f"{end}_date"]) for run in runs for end in ("start", "end")
        ]
        return (max(times) - min(times)).total_seconds()


@contextmanager
def scheduler(home: Path, dags: Path, **variables: str) -> Iterator[Scheduler]:
    _install()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folders = (
        folder for folder in os.get_exec_path() if folder != str(Path(sys.executable).parent)
    )
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PY")},
        "PATH": os.pathsep.join([str(ENVIRONMENT / "bin"), *folders]),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        **variables,
    }
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = stack.enter_context((home / "servers.log").open("a"))
        options: dict[str, Any] = {"env": environment, "stdout": log, "stderr": log, "cwd": home}
        for command in ("db migrate", "pools set footfall 2 Sites"):
            subprocess.run(["airflow", *command.split()], check=True, **options)
        api = f"api-server --host 127.0.0.1 --port {port}"
        for command in (api, "dag-processor", "scheduler --skip-serve-logs"):
            server = subprocess.Popen(
                ["airflow", *command.split()], start_new_session=True, **options
            )
            stack.callback(server.wait)
            stack.callback(os.killpg, server.pid, signal.SIGKILL)
        yield Scheduler(f"http://127.0.0.1:{port}")


def _install() -> None:
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    pip = [ENVIRONMENT / "bin/pip", "install", "--quiet", "--constraint", ROOT / "requirements.txt"]
    subprocess.run([*pip, ROOT / "dags"], check=True)


def _wait(condition: Any, pause_s: float = 1, timeout_s: float = 900) -> Any:
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := condition():
                return result
        time.sleep(pause_s)
    raise TimeoutError("Airflow didn't get there; see servers.log and logs/ in its home.")
