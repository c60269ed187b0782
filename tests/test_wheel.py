import sys

import pytest

from support.processes import ROOT, execute
from support.sites import Site


@pytest.mark.slow
def test_the_wheel_has_the_dags_and_every_data_file(tmp_path):
    installed = tmp_path / "installed"
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", installed, ROOT)
    for package in ("libs/footfall", "jobs/footfall_jobs", "dags/footfall_dags"):
        files = (path for path in (ROOT / package).rglob("*.*") if "__pycache__" not in path.parts)
        assert all(
            (installed / path.relative_to((ROOT / package).parent)).exists() for path in files
        )

    code = (
        "from footfall_dags.sites import site_dags\n"
        f"dag = site_dags({str(Site(tmp_path / 'site').path)!r})['mall-next-shop']\n"
        "print(dag.get_task('train').application)"
    )
    where = {"PYTHONPATH": str(installed), "AIRFLOW_HOME": str(tmp_path / "airflow")}
    printed = execute(sys.executable, "-c", code, cwd=tmp_path, **where).stdout
    assert printed.splitlines()[-1] == str(installed / "footfall_jobs/submit.py")
