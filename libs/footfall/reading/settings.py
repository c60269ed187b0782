"""Settings that say where users' files are and how to read them."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..section import Section, suggest
from ..storage import Location, to_location
from .kinds import KINDS, TableName
from .transform import Transforms

Habit = Literal["auto", "append", "replace", "snapshot"]
_Location = Annotated[Location, AfterValidator(to_location)]


class ReadingSettings(Section):
    encoding: str = "utf-8"
    """The encoding of CSV files, such as `"gbk"` or `"utf-16"`."""
    day_first: bool | None = None
    """Whether `01/02/2027` is in February. Needed only where the file leaves it open."""
    year_first: bool | None = None
    """Whether `26/03/14` is in 2026. Needed only where the file leaves it open."""
    decimal_comma: bool | None = None
    """Whether `1,234` is a little over one. Needed only where the file leaves it open."""
    coordinates: Literal["metres", "degrees"] | None = None
    """The unit of the plan and the points. Unset, the size of the shops decides."""
    columns: dict[TableName, dict[str, str | Annotated[int, Field(ge=1)]]] = Field({})
    """For each table, a column's name or nested path in your files, or its position from 1."""
    floors: dict[Literal["points", "shops"], dict[str, int]] = Field({})
    """For points or shops, the number of each floor label that isn't like `1`, `F1` or `B1`."""
    shop_layers: tuple[str, ...] = ()
    """The layers of a GeoPackage that hold the shops. Unset, their names and shapes decide."""
    wifi_layout: Literal["auto", "wifi_infos", "column_per_ap", "row_per_ap"] = "auto"
    """How payments and scans hold their Wi-Fi. With `"auto"`, the columns' names decide."""
    transform: Transforms = Transforms()
    visitor_per_file: bool = False
    """Each file of points or scans is one visitor's track, and its name stands in for `user_id`."""
    max_reject_share: float = Field(0.05, ge=0, le=1)
    """A file stops the run if more than one row, and more than this share, can't be read."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name.removesuffix("-sig")
        except LookupError as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _known_columns(self) -> Self:
        for table, mapping in self.columns.items():
            kinds = (kind for kind in KINDS if kind.table == table)
            known = list(dict.fromkeys(c for kind in kinds for c in (*kind.columns, *kind.parts)))
            for column in mapping:
                if column not in known:
                    raise ValueError(f"{table} has no column '{column}'; {suggest(column, known)}")
            if len({type(source) for source in mapping.values()}) > 1:
                raise ValueError(f"give the columns of {table} all by name or all by position")
        return self

    @property
    def by_name(self) -> Self:
        """For tables in memory, which have a header even where the site's files don't."""
        named = {
            table: mapping
            for table, mapping in self.columns.items()
            if all(isinstance(source, str) for source in mapping.values())
        }
        return self.model_copy(update={"columns": named, "visitor_per_file": False})


class InputSettings(ReadingSettings):
    shops: _Location | None = None
    """The shop list or floor plan."""
    points: _Location | None = None
    """Positioning points: a file, folder or glob, on a disk or as `"s3://bucket/prefix"`."""
    visits: _Location | None = None
    """Shop visits, for a site that has them in place of points."""
    payments: _Location | None = None
    """Payments with their Wi-Fi scans and GPS fixes."""
    scans: _Location | None = None
    """An app's Wi-Fi scans, for a site without points or visits. The locate model labels them."""
    excluded_users: _Location | None = None
    """A text file with one `user_id` a line, whose rows are neither stored nor answered."""
    delivery: Habit = "auto"
    """What a new version of a file means. With `"auto"`, its rows decide."""

    @model_validator(mode="after")
    def _enough_to_train_on(self) -> Self:
        sources = [name for name in ("points", "visits", "scans") if getattr(self, name)]
        if len(sources) > 1:
            raise ValueError(f"name '{sources[0]}' or '{sources[1]}', not both")
        if not (sources or self.payments):
            raise ValueError("name at least one of 'points', 'visits' and 'payments'")
        if self.points and not self.shops:
            raise ValueError("'points' needs 'shops', a floor plan to match them to")
        return self

    @property
    def reading(self) -> ReadingSettings:
        """How to read, without where: what a model carries along."""
        return ReadingSettings(**self.model_dump(include=set(ReadingSettings.model_fields)))
