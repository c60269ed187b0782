import sys
import zipfile

import pytest

from support.processes import ROOT, execute


@pytest.mark.slow
@pytest.mark.parametrize("project", [".", "dags"])
def test_the_wheel_has_the_dags_and_every_data_file(tmp_path, project):
    execute(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT / project)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {
        path.relative_to((ROOT / package).parent).as_posix()
        for package in ("libs/footfall", "jobs/footfall_jobs", "dags/footfall_dags")
        for path in (ROOT / package).rglob("*.*")
        if "__pycache__" not in path.parts
    }
