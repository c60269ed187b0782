"""Packing a trained model so that it loads with no checkout, Spark or Java, and unpacking it."""

import atexit
import pkgutil
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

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
_SERVED = "artifacts/served"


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
    if not _has_this_library(registry, version):
        return registry.load(version)
    with tempfile.TemporaryDirectory() as scratch:
        return _load_served(service, registry.files(version).download_artifacts(_SERVED, scratch))


@dataclass(frozen=True)
class PortableModel:
    """A registered version's files as bytes, which a task can load where MLflow is out of reach."""

    identity: str
    service: str
    contents: Mapping[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def fetch(cls, registry: Registry, version: ModelVersion, service: str) -> Self:
        part = _SERVED if _has_this_library(registry, version) else ""
        with tempfile.TemporaryDirectory() as scratch:
            registry.files(version).download_artifacts(part, scratch)
            paths = (path for path in Path(scratch).rglob("*") if path.is_file())
            contents = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}
        return cls(registry.location(version), service, contents)

    def load(self) -> Service:
        """Once in a process, however many tasks it gets."""
        return _load_portable(self)


@lru_cache(maxsize=1)
def _load_portable(model: PortableModel) -> Service:
    # A model's own library is imported from here for as long as the process lives.
    folder = Path(tempfile.mkdtemp(prefix="footfall-model-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        for name, content in model.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        if "MLmodel" in model.contents:
            return mlflow.pyfunc.load_model(str(folder), True).unwrap_python_model()
        return _load_served(model.service, folder / _SERVED)
    finally:
        # Spark kills its workers, and visitors' histories mustn't stay on their disks.
        shutil.rmtree(folder / "artifacts" if "MLmodel" in model.contents else folder)


def _has_this_library(registry: Registry, version: ModelVersion) -> bool:
    libraries = registry.files(version).list_artifacts("code")
    return f"code/{_library_name()}" in (each.path for each in libraries)


def _load_served(service: str, folder: Path | str) -> Service:
    loaded: Service = pkgutil.resolve_name(service)()
    loaded.load(Path(folder))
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
