"""Packing a trained model so that it loads with no checkout, Spark or Java, and unpacking it."""

import pkgutil
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import mlflow
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.entities.model_registry import ModelVersion
from mlflow.models.model import ModelInfo

import footfall
from footfall.serving.service import Service, save_site
from footfall.serving.signature import signature_of
from footfall.serving.site import SiteRules

from ..lake.digests import fingerprint
from .registry import Registry

_LIBRARY = Path(footfall.__file__).parent
_NOT_SERVED = {"__pycache__", "simulate", "report"}


@dataclass(frozen=True)
class ModelPackage:
    name: str
    service: str
    """The class that serves it, as `"footfall.module:class"`."""
    folder: Path
    """Where the files that it loads are put together."""

    def assemble(
        self, trained: Path, rules: SiteRules, plan: pa.Table | None, queries: pa.Table
    ) -> Service:
        """Returns the model as it will be served."""
        shutil.copytree(trained, self.folder / "model")
        save_site(self.folder, rules)
        if plan is not None:
            pq.write_table(plan, self.folder / "shops.parquet")
        # A model that can't load and answer must never become the champion.
        service: Service = pkgutil.resolve_name(self.service)()
        service.load(self.folder)
        service.answer(queries.slice(0, 10), top_k=1)
        return service

    def log(self) -> ModelInfo:
        """To the active MLflow run."""
        service: type[Service] = pkgutil.resolve_name(self.service)
        module = service.__module__.removeprefix("footfall.")
        with tempfile.TemporaryDirectory() as scratch:
            library = _copy_library(Path(scratch))
            script = Path(scratch, f"{module.rpartition('.')[2]}_entry.py")
            script.write_text(
                "from mlflow.models import set_model\n\n"
                f"from {library.name}.{module} import {service.__name__}\n\n"
                f"set_model({service.__name__}())\n"
            )
            with _importable(library), warnings.catch_warnings():
                # A real example would hold a visitor's id.
                warnings.filterwarnings("ignore", ".*An input example was not provided")
                return mlflow.pyfunc.log_model(
                    name=self.name,
                    python_model=str(script),
                    artifacts={"served": str(self.folder)},
                    code_paths=[str(library)],
                    signature=signature_of(service.predictions, service.switches),
                    pip_requirements=sorted(
                        {pin for name in service.requirements for pin in _pins(name)}
                    ),
                )


def _pins(distribution: str) -> list[str]:
    if distribution != "xgboost":
        return [f"{distribution}=={version(distribution)}"]
    # The build without GPU libraries has no macOS wheel, and a model may be loaded anywhere.
    release = version("xgboost-cpu" if sys.platform == "linux" else "xgboost")
    return [
        f'xgboost-cpu=={release}; sys_platform == "linux"',
        f'xgboost=={release}; sys_platform != "linux"',
    ]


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


def load_service(registry: Registry, version: ModelVersion, service: str) -> Service:
    """A model's own copy of the library compiles its kernels anew, so an equal one is spared."""
    files = registry.files(version)
    if f"code/{_library_name()}" not in (each.path for each in files.list_artifacts("code")):
        return registry.load(version)
    loaded: Service = pkgutil.resolve_name(service)()
    with tempfile.TemporaryDirectory() as scratch:
        loaded.load(Path(files.download_artifacts("artifacts/served", scratch)))
    return loaded


def _copy_library(scratch: Path) -> Path:
    ignored = shutil.ignore_patterns(*_NOT_SERVED)
    return Path(shutil.copytree(_LIBRARY, scratch / _library_name(), ignore=ignored))


def _library_name() -> str:
    """By its content: of two packages with one name, Python would use the first for both."""
    paths = (path.relative_to(_LIBRARY) for path in _LIBRARY.rglob("*.py"))
    served = (path for path in paths if _NOT_SERVED.isdisjoint(path.parts))
    sources = {str(path): (_LIBRARY / path).read_text("utf-8") for path in served}
    return f"footfall_{fingerprint(sources)[:12]}"
