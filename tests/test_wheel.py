import sys

import pytest

from support.processes import ROOT, execute


@pytest.mark.slow
def test_the_wheel_has_the_dags_and_every_data_file(tmp_path):
    installed = tmp_path / "installed"
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", installed, ROOT)
    for package in ("libs/footfall", "jobs/footfall_jobs", "dags/footfall_dags"):
        files = (path for path in (ROOT / package).rglob("*.*") if "__pycache__" not in path.parts)
        assert all(
            (installed / path.relative_to((ROOT / package).parent)).exists() for path in files
        )
