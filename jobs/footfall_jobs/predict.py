"""`footfall predict`: the champion's answers for a file."""

import logging
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.conform import Rows, describe_rejects
from footfall.reading.files import PARQUET_SUFFIXES, require_files
from footfall.reading.header import MissingColumnsError
from footfall.reading.plan_fit import check_fit
from footfall.reading.reader import naming, read_table
from footfall.settings import Settings

from .registry import CHAMPION, open_registry, store_identity
from .run import Run
from .user_key import find_user_key

log = logging.getLogger(__name__)
# What a spreadsheet would run. Ids such as `-7` or `+Zm9v` are left as they are.
_FORMULA = r"^([=@\t\r]|[+-].*[(!|])"


def predict_file(settings: Settings, model: str, source: Path, output: Path, top_k: int) -> str:
    """Writes `output`, and returns a line that says what was done."""
    if output.resolve() in (path.resolve() for path in require_files(source)):
        raise FootfallError(f"The output {output} would replace the input.")
    run = Run(settings, model)
    read = _read_queries(run, source)
    missing = FootfallError(
        f"{settings.registered_name(model)} has no champion yet: run `footfall run {model}`."
    )
    if not store_identity(settings):
        raise missing
    with open_registry(settings, model) as registry:
        if (champion := registry.aliased(CHAMPION)) is None:
            raise missing
        service = registry.load(champion)
    options = {"user_key": find_user_key(settings)} if model == "locate" else {}
    try:
        answers = service.answer(read.rows, top_k, **options)
    except Exception as error:
        # The model runs its own copy of the library, with its own class of error.
        if type(error).__name__ == FootfallError.__name__:
            raise FootfallError(f"{source}: {error}") from None
        raise

    write_table(answers, output)
    rejects = output.with_name(f"{output.name}.rejects.csv")
    rejects.unlink(missing_ok=True)
    if read.rejects.num_rows:
        write_table(read.rejects, rejects)
        log.warning("Rows were set aside in %s: %s.", rejects, describe_rejects(read.reject_counts))
    firsts = answers.filter(pc.equal(answers["rank"], 1))
    fallbacks = firsts.filter(firsts["is_fallback"])
    return (
        f"Wrote {output}: {firsts.num_rows:,} answers from {registry.name} version "
        f"{champion.version}, {fallbacks.num_rows:,} of them fallbacks."
    )


def write_table(table: pa.Table, path: Path) -> None:
    """Parquet or CSV, by the name, and whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{path.name}")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            pq.write_table(table, draft)
        else:
            columns = [
                pc.replace_substring_regex(column, _FORMULA, r"'\1")
                if column.type == pa.string()
                else column
                for column in table.columns
            ]
            with pa.output_stream(draft) as stream:
                arrow_csv.write_csv(pa.table(columns, table.column_names), stream)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read_queries(run: Run, source: Path) -> Rows:
    reading = run.settings.input.reading
    if run.model == "locate":
        return read_table(source, kinds.SCANS, reading, run.clock)
    if run.source_table == "visits":
        return read_table(source, kinds.VISITS, reading, run.clock)
    try:
        points = read_table(source, kinds.QUERY_POINTS, reading, run.clock)
    except MissingColumnsError as not_points:
        try:
            return read_table(source, kinds.VISITS, reading, run.clock)
        except MissingColumnsError as not_visits:
            raise FootfallError(f"As points: {not_points}\nAs visits: {not_visits}") from None
    with naming(source):
        check_fit(points.rows, run.plan)
    return points
