"""What `footfall erase` and `footfall audit` share: who is meant, and where to look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import click

from footfall.errors import FootfallError
from footfall.hashes import Hashes
from footfall.privacy.pseudonyms import PREFIX
from footfall.privacy.stored import count_in_file, history_hashes
from footfall.privacy.visitors import Visitors
from footfall.reading.ids import listed_visitors
from footfall.settings import Settings
from footfall.storage import Location

from ..lake.privacy.policy import site_key
from ..pipelines.common.inputs import read_id_list
from ..tracking.histories import Holder, models_holding
from ..tracking.registry import Registry
from .options import LOCATION


def id_options(command: Callable[..., Any]) -> Callable[..., Any]:
    in_file = click.option(
        "--ids", "id_file", type=LOCATION, metavar="FILE", help="A file with one id a line."
    )
    return click.argument("ids", nargs=-1, metavar="[ID]...")(in_file(command))


@dataclass(frozen=True)
class Request:
    ids: list[str]
    visitors: Visitors
    hashes: Hashes
    """Under which models may know them."""

    @classmethod
    def of(cls, settings: Settings, ids: tuple[str, ...], id_file: Location | None) -> Self:
        listed = listed_visitors(ids, may_have_cells=False)
        listed += read_id_list(id_file, "--ids") if id_file else []
        if not listed:
            raise FootfallError("Give at least one visitor's id, or a file of them with --ids.")
        if not settings.privacy.pseudonymise and any(each.startswith(PREFIX) for each in listed):
            raise FootfallError("This site stores real ids, so give those and no pseudonyms.")
        key = site_key(settings)
        return cls(listed, Visitors.of(listed, key), history_hashes(listed, key))

    def models(self, registry: Registry) -> list[Holder]:
        return models_holding(
            registry, lambda file: count_in_file(file, self.visitors, self.hashes)
        )
