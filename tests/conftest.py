import logging
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout (see docs/accuracy.md)")
    return folder


@pytest.fixture(autouse=True)
def _logs_reach_caplog():
    """The command line, once a test has run it in this process, keeps the log to itself."""
    for name in ("footfall", "footfall_jobs"):
        logging.getLogger(name).propagate = True


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so its fixtures. Long ones go first, to end together."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
    is_long = {item.path for item in items if item.get_closest_marker("spark")}
    items.sort(key=lambda item: item.path not in is_long)
