"""A site with a week of clean days and both champions, of which each test gets a copy."""

import shutil

import pytest
from filelock import FileLock

from support.gate import GateSite
from support.sites import day, payments_of


@pytest.fixture(scope="session")
def week(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "week"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".done").exists():
            site = GateSite(folder)
            site.deliver_shops()
            site.deliver_days(range(7))
            for number in range(7):
                site.deliver(payments_of(number), f"payments/{day(number)}.csv")
            site.run("all")
            folder.with_suffix(".done").touch()
    return folder


@pytest.fixture
def site(week, tmp_path):
    return GateSite(shutil.copytree(week, tmp_path / "site"))
