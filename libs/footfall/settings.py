"""A site's configuration file. Light to import, since DAG files and `--help` do."""

import tomllib
from datetime import time
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from .credentials import is_secret_name, remember, secret_parts_of, secrets_in, with_variables
from .errors import FootfallError
from .evaluation.settings import PromotionSettings, QualitySettings
from .hours import Hours, zone_names
from .locate.settings import LocateSettings
from .next_shop.settings import NextShopSettings
from .reading.settings import InputSettings
from .section import Section, suggest
from .storage import is_on_s3, to_location
from .trajectories.settings import CleaningSettings, MatchingSettings, StaySettings, VisitSettings


def _checked_address(text: str) -> str:
    return str(to_location(text)) if "://" in text else text


_PathOrAddress = Annotated[str, AfterValidator(_checked_address)]


class _SectionWithSecrets(Section):
    """Fills in `${NAME}` whenever a setting is read, so only what uses it needs the variable.

    Reading is also how a secret gets out, so that is when it is remembered for redaction.
    """

    _with_variables: ClassVar[dict[str, str]]
    """Each such field's name in messages."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if not (value and (setting := type(self)._with_variables.get(name))):
            return value
        if isinstance(value, dict):
            return {key: _filled_property(setting, key, each) for key, each in value.items()}
        address = with_variables(value, setting)
        remember(secrets_in(address) + secret_parts_of(address, name == "webhook_url"))
        return address


def _filled_property(setting: str, key: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    # Spark and the JVM have their own uses for `${NAME}`, though not in a secret.
    is_secret = is_secret_name(key)
    leaves_unset = not (is_secret or secrets_in(value))
    value = with_variables(value, f'{setting}."{key}"', leaves_unset)
    remember([value] if is_secret else secrets_in(value))
    return value


class WindowSettings(Section):
    days: int = Field(35, ge=1)
    """Calendar days that a training looks back."""
    min_rows: int = Field(50_000, ge=0)
    """The window reaches further back until it holds this many visits or payments."""


class RetentionSettings(Section):
    keep_days: int | None = Field(None, ge=1)
    """Older partitions are deleted, unless the training window needs them. Unset, none is."""
    keep_versions: int | None = Field(None, ge=1)
    """Newest model versions kept, beside the champion and the one before. Unset, all are."""
    tables: dict[str, Annotated[int, Field(ge=1)] | Literal["forever"]] = Field({})
    """Days for `points` or any table by its name, whatever `keep_days` and the window say."""


class PrivacySettings(Section):
    pseudonymise: bool = False
    """Whether visitors' ids are replaced by keyed hashes as they are read. It can't be undone."""


class SparkSettings(_SectionWithSecrets):
    _with_variables: ClassVar = {"master": "spark.master", "conf": "spark.conf"}

    master: str = Field("local[*]", repr=False)
    """Where tasks run, such as `"spark://master:7077"`."""
    conf: dict[str, str | int | bool] = Field({}, repr=False)
    """Further Spark properties."""


class TrackingSettings(_SectionWithSecrets):
    _with_variables: ClassVar = {"uri": "tracking.uri"}

    uri: str | None = Field(None, repr=False)
    """An MLflow server. Unset, an SQLite store in `home` is used."""


class ScheduleSettings(Section):
    at: time | None = None
    """Local time of the nightly run. Unset, two hours after the business day ends."""
    marker: _PathOrAddress | None = None
    """A file that says a day's data is whole, such as `"raw/{table}/{date}.done"`."""
    marker_timeout_minutes: int = Field(360, ge=0)
    """How long a night waits for the marker before it fails."""
    grace_minutes: int = Field(120, ge=0)
    """Without a marker, how long after a business day ends its data is taken to be whole."""
    retries: int = Field(2, ge=0)
    """Further tries of a failed task."""
    timeout_minutes: int = Field(180, ge=1)
    """The longest that one task may take."""
    python: Path | None = None
    """The Python of the environment that footfall is installed in. Unset, it is Airflow's own."""


class NotifySettings(_SectionWithSecrets):
    _with_variables: ClassVar = {"webhook_url": "notify.webhook_url"}

    command: tuple[str, ...] = Field((), repr=False)
    """A program and its arguments, run with each event as JSON on its standard input."""
    webhook_url: str | None = Field(None, pattern=r"^(https?://|\$\{)", repr=False)
    """An address to which each event is posted as JSON."""

    @property
    def hooks(self) -> list[str]:
        """The settings that are given, without asking for their variables."""
        return [name for name, value in self if value]


class Settings(Section):
    site: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)
    """The prefix of model, experiment and DAG names: letters, digits, `-` and `_`."""
    timezone: str
    """The site's IANA time zone. Times without a zone are in it."""
    home: Path = Path("var")
    """The folder of the lake, the embedded MLflow store, locks and the key for user hashes."""
    lake: _PathOrAddress | None = None
    """Another place for the lake: a folder, or `"s3://bucket/prefix"`."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of everything random."""
    input: InputSettings
    hours: Hours = Hours()
    cleaning: CleaningSettings = CleaningSettings()
    visits: VisitSettings = VisitSettings()
    stays: StaySettings = StaySettings()
    matching: MatchingSettings = MatchingSettings()
    next_shop: NextShopSettings = NextShopSettings()
    locate: LocateSettings = LocateSettings()
    window: WindowSettings = WindowSettings()
    quality: QualitySettings = QualitySettings()
    promotion: PromotionSettings = PromotionSettings()
    retention: RetentionSettings = RetentionSettings()
    privacy: PrivacySettings = PrivacySettings()
    schedule: ScheduleSettings = ScheduleSettings()
    notify: NotifySettings = NotifySettings()
    spark: SparkSettings = SparkSettings()
    tracking: TrackingSettings = TrackingSettings()

    @model_validator(mode="before")
    @classmethod
    def _tuned_stays_choose_their_method(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("stays"):
            visits = values.get("visits", {})
            if isinstance(visits, dict):
                return values | {"visits": {"method": "stays"} | visits}
        return values

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str) -> str:
        if name not in zone_names():
            hint = suggest(name, zone_names(), or_else="use an IANA name")
            raise ValueError(f"unknown time zone '{name}'; {hint}")
        return name

    def registered_name(self, model: str) -> str:
        return f"{self.site}-{model}"


def load_settings(path: Path) -> Settings:
    """Reads and checks a configuration file. Its paths come back absolute."""
    try:
        settings = Settings(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise FootfallError(f"Can't read the configuration {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FootfallError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        problems = [
            f"  {'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + problem["msg"].removeprefix("Value error, ").replace("Field required", "is required")
            for problem in error.errors()
        ]
        raise FootfallError("\n".join([f"{path} has invalid settings:", *problems])) from None
    return _anchored(settings, path.resolve().parent)


def _anchored(settings: Settings, folder: Path) -> Settings:
    def anchor(path: Path | str) -> Path:
        return folder / Path(path).expanduser()

    inputs = {key: anchor(value) for key, value in settings.input if isinstance(value, Path)}
    lake, marker = settings.lake or str(settings.home), settings.schedule.marker
    python = settings.schedule.python
    return settings.model_copy(
        update={
            "home": anchor(settings.home).resolve(),
            "lake": lake if "://" in lake else str(anchor(lake).resolve()),
            "input": settings.input.model_copy(update=inputs),
            "schedule": settings.schedule.model_copy(
                update={
                    "marker": marker if not marker or is_on_s3(marker) else str(anchor(marker)),
                    "python": python and anchor(python),
                }
            ),
        }
    )
