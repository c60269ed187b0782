from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from footfall.settings import Settings, load_settings
from support.processes import execute
from support.sites import footfall


@dataclass
class TrainedSite:
    folder: Path
    settings: Settings
    output: str

    @property
    def path(self):
        return self.folder / "footfall.toml"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory, worker_id):
    """The tiny simulated mall, with both models trained by the command line, on Spark.

    Tests only read it, so the workers share it.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "simulated"
    path, output = folder / "footfall.toml", folder.with_suffix(".txt")
    with FileLock(folder.with_suffix(".lock")):
        if not output.exists():
            footfall("simulate", folder, "--scale", "tiny")
            done = execute("footfall", "run", "all", "--config", path, TZ="America/Los_Angeles")
            output.write_text(done.stdout)
    return TrainedSite(folder, load_settings(path), output.read_text())
