"""Prints docs/configuration.md from the settings classes. `make docs` saves it."""

import json
from collections.abc import Iterator

from pydantic_core import to_jsonable_python

from footfall.section import Section
from footfall.settings import Settings

INTRODUCTION = """\
# Configuration

One TOML file describes one site. This much is enough, and `footfall init` writes it for you:

```toml
site = "jinan"
home = "var"
timezone = "Asia/Shanghai"

[input]
shops = "raw/shops.geojson"
points = "raw/points"
payments = "raw/payments"
```

Relative paths are relative to the file. An unknown key is an error that suggests the right one.
A changed setting redoes only the stages that depend on it.
Passwords and tokens can come [from the environment](secrets.md), as `${NAME}`.

| Environment variable | Meaning |
|---|---|
| `FOOTFALL_SITES` | For Airflow: configuration files or folders of them, separated by `:` |
| `FOOTFALL_USER_KEY_FILE` | The [key](models.md#returning-users) for users' past shops |
| `FOOTFALL_DEBUG` | Set, an error comes with its traceback |
| `AWS_ENDPOINT_URL`, `AWS_ACCESS_KEY_ID`, … | For S3, on the driver and every worker |

`make docs` writes this page from the settings classes.
"""


def tables(section: type[Section], path: str = "") -> Iterator[str]:
    rows, subsections = [], []
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            subsections.append((field.annotation, f"{path}.{name}".lstrip(".")))
        elif field.is_required() or field.default is None:
            rows.append((name, "required" if field.is_required() else "unset", field.description))
        else:
            rows.append(
                (name, f"`{json.dumps(to_jsonable_python(field.default))}`", field.description)
            )
    if rows:
        yield f"## `[{path}]`\n" if path else "## Top level\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        yield from (
            f"| `{name}` | {default} | {' '.join(text.split())} |" for name, default, text in rows
        )
        yield ""
    for subsection in subsections:
        yield from tables(*subsection)


if __name__ == "__main__":
    print("\n".join([INTRODUCTION, *tables(Settings)]).rstrip())
