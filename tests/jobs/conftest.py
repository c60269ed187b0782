from dataclasses import dataclass
from pathlib import Path

import pytest

from footfall.settings import Settings, load_settings
from support.processes import execute


@dataclass
class TrainedSite:
    folder: Path
    settings: Settings
    output: str

    @property
    def path(self):
        return self.folder / "footfall.toml"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The tiny simulated mall, with both models trained by the command line, on Spark.

    Tests only read it.
    """
    folder = tmp_path_factory.mktemp("simulated")
    execute("footfall", "simulate", folder, "--scale", "tiny")
    path = folder / "footfall.toml"
    done = execute("footfall", "run", "all", "--config", path, TZ="America/Los_Angeles")
    return TrainedSite(folder, load_settings(path), done.stdout)
