"""The DAGs of every site, where one broken configuration doesn't hide the others."""

import os
import re
from pathlib import Path

from airflow.sdk import DAG, task

from footfall.credentials import redact
from footfall.errors import FootfallError
from footfall.settings import load_settings

from .nightly import nightly_dags


def site_dags(places: str) -> dict[str, DAG]:
    """`places` lists configuration files, or folders of them, like PATH.

    A folder stands for its `*.toml` and `*/footfall.toml`.
    """
    dags: list[DAG] = []
    owners: dict[str, Path] = {}
    for path in _configurations(places):
        try:
            settings = load_settings(path)
            if owners.setdefault(settings.site, path) != path:
                raise FootfallError(
                    f"{owners[settings.site]} already has the site '{settings.site}'."
                )
            dags += nightly_dags(settings, path)
        except (FootfallError, ValueError) as error:
            dags.append(_broken_site_dag(path, redact(str(error))))
    return {dag.dag_id: dag for dag in dags}


def _configurations(places: str) -> list[Path]:
    paths = []
    for place in (Path(place).absolute() for place in places.split(os.pathsep) if place):
        inside = sorted([*place.glob("*.toml"), *place.glob("*/footfall.toml")])
        paths += inside or [place]
    return list(dict.fromkeys(paths))


def _broken_site_dag(path: Path, message: str) -> DAG:
    """Fails every day with the reason, so that the site doesn't just vanish from Airflow."""
    name = re.sub(r"[^\w-]+", "-", f"{path.parent.name}-{path.stem}")
    with DAG(
        dag_id=f"broken-site-{name}",
        description="This site's configuration can't be read",
        doc_md="".join(f"    {line}\n" for line in message.splitlines()),
        schedule="@daily",
        is_paused_upon_creation=False,
        tags={"footfall", "broken"},
    ) as dag:

        @task
        def mend_the_configuration() -> None:
            raise FootfallError(message)

        mend_the_configuration()
    return dag
