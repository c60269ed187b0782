"""Packing a trained model so that it loads with no checkout, Spark or Java."""

import importlib
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import mlflow
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.models.model import ModelInfo

import footfall
from footfall.serving.service import Service, save_site
from footfall.serving.signature import signature_of
from footfall.serving.site import SiteRules
from footfall.trajectories.settings import VisitSettings

from .fingerprint import fingerprint
from .run import Run
from .stays import window_calibrations

_SERVICES = {"next-shop": ("next_shop", "NextShopService"), "locate": ("locate", "LocateService")}
_NOT_SERVED = shutil.ignore_patterns("__pycache__", "simulate", "report")


def log_model(run: Run, trained: Path, queries: pa.Table, scratch: Path) -> ModelInfo:
    """Logs the model saved in `trained` to the active MLflow run."""
    settings, projection = run.settings, run.plan.projection
    # A site that brings visits may draw its shops without floors, which the decoder needs.
    has_floors = not run.plan.drawn["floor"].null_count
    served = scratch / "served"
    shutil.copytree(trained, served / "model")
    save_site(
        served,
        SiteRules(
            timezone=settings.timezone,
            hours=settings.hours,
            reading=settings.input.reading.by_name,
            cleaning=settings.cleaning,
            visits=settings.visits if has_floors else VisitSettings(method="stays"),
            stays=settings.stays,
            matching=settings.matching,
            calibration_of_days=window_calibrations(run),
            origin=(projection.longitude, projection.latitude) if projection else None,
        ),
    )
    if run.model == "next-shop":
        pq.write_table(run.plan.drawn, served / "shops.parquet")

    module, name = _SERVICES[run.model]
    service: type[Service] = getattr(importlib.import_module(f"footfall.serving.{module}"), name)
    # A model that can't load and answer must never become the champion.
    trial = service()
    trial.load(served)
    trial.answer(queries.slice(0, 10), top_k=1)

    package = _copy_library(scratch)
    script = scratch / f"{module}_entry.py"
    script.write_text(
        "from mlflow.models import set_model\n\n"
        f"from {package.name}.serving.{module} import {name}\n\n"
        f"set_model({name}())\n"
    )
    with _importable(package), warnings.catch_warnings():
        # A real example would hold a visitor's id.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        return mlflow.pyfunc.log_model(
            name=run.model,
            python_model=str(script),
            artifacts={"served": str(served)},
            code_paths=[str(package)],
            signature=signature_of(service.kinds, service.predictions),
            pip_requirements=sorted(set(map(_pinned, service.requirements))),
        )


def _pinned(distribution: str) -> str:
    try:
        return f"{distribution}=={version(distribution)}"
    except PackageNotFoundError:
        # On Linux, XGBoost is installed without its GPU libraries, under this name.
        return f"{distribution}-cpu=={version(f'{distribution}-cpu')}"


@contextmanager
def _importable(package: Path) -> Iterator[None]:
    """MLflow runs the entry script while it logs, before the package has a lasting place."""
    loaded = set(sys.modules)
    sys.path.append(str(package.parent))
    try:
        yield
    finally:
        sys.path.remove(str(package.parent))
        for name in sys.modules.keys() - loaded:
            if name.startswith(package.name):
                del sys.modules[name]


def _copy_library(scratch: Path) -> Path:
    """Named by its content: of two packages with one name, Python would use the first for both."""
    library = Path(footfall.__file__).parent
    copy = Path(shutil.copytree(library, scratch / "library", ignore=_NOT_SERVED))
    sources = {str(path.relative_to(copy)): path.read_text("utf-8") for path in copy.rglob("*.py")}
    return copy.rename(scratch / f"footfall_{fingerprint(sources)[:12]}")
