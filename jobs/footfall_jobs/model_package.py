"""Packing a trained model so that it loads with no checkout, Spark or Java."""

import importlib
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

import footfall
from footfall.serving.service import Service, save_site
from footfall.serving.site import SiteRules

from .fingerprint import fingerprint
from .run import Run

_SERVICES = {"next-shop": ("next_shop", "NextShopService"), "locate": ("locate", "LocateService")}
_NOT_SERVED = shutil.ignore_patterns("__pycache__", "simulate", "report")


def pack(run: Run, trained: Path, scratch: Path) -> dict[str, Any]:
    """The arguments of `mlflow.pyfunc.log_model`."""
    settings, projection = run.settings, run.plan.projection
    served = scratch / "served"
    shutil.copytree(trained, served / "model")
    save_site(
        served,
        SiteRules(
            timezone=settings.timezone,
            hours=settings.hours,
            reading=settings.input.reading,
            cleaning=settings.cleaning,
            stays=settings.stays,
            matching=settings.matching,
            origin=(projection.longitude, projection.latitude) if projection else None,
        ),
    )
    if run.model == "next-shop":
        pq.write_table(run.shops, served / "shops.parquet")

    module, name = _SERVICES[run.model]
    service: type[Service] = getattr(importlib.import_module(f"footfall.serving.{module}"), name)
    package = _copy_library(scratch)
    script = scratch / f"{module}_entry.py"
    script.write_text(
        "from mlflow.models import set_model\n\n"
        f"from {package.name}.serving.{module} import {name}\n\n"
        f"set_model({name}())\n"
    )
    return {
        "python_model": str(script),
        "artifacts": {"served": str(served)},
        "code_paths": [str(package)],
        "signature": service.signature(),
        "pip_requirements": [
            f"{each}=={version(each)}" for each in sorted(set(service.requirements))
        ],
    }


def _copy_library(scratch: Path) -> Path:
    """Named by its content: of two packages with one name, Python would use the first for both."""
    library = Path(footfall.__file__).parent
    copy = Path(shutil.copytree(library, scratch / "library", ignore=_NOT_SERVED))
    sources = {str(path.relative_to(copy)): path.read_text("utf-8") for path in copy.rglob("*.py")}
    return copy.rename(scratch / f"footfall_{fingerprint(sources)[:12]}")
