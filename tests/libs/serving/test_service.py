"""What reaches a model through MLflow, shown by one that answers with its input."""

import json
import re

import mlflow
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from mlflow.pyfunc import scoring_server

from footfall.errors import FootfallError
from footfall.serving.signature import signature_of
from footfall.tables import NEXT_SHOP_PREDICTIONS

ECHO = """
from types import SimpleNamespace

from mlflow.models import set_model

from footfall.clock import SiteClock
from footfall.reading import kinds
from footfall.reading.settings import ReadingSettings
from footfall.serving.service import Service


class Echo(Service):
    kinds = (kinds.VISITS, kinds.QUERY_POINTS)
    site = SimpleNamespace(
        reading=ReadingSettings(columns={"visits": {"user_id": "MAC"}}),
        excluded_users={},
    )
    clock, version = SiteClock("Asia/Shanghai"), "1"
    model, _key, _has_warned = SimpleNamespace(key_check=None), None, False

    def load_context(self, context):
        pass

    def rank(self, rows, top_k, **options):
        return rows.slice(0, top_k)


set_model(Echo())
"""
VISIT = {"user_id": 7, "shop_id": "s", "arrived_at": "2018-01-07 14:00"}
ARRIVAL = pd.Timestamp("2018-01-07 06:00", tz="UTC")

pytestmark = pytest.mark.filterwarnings("ignore:.*An input example was not provided")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    (folder / "echo.py").write_text(ECHO)
    mlflow.pyfunc.save_model(
        folder / "model",
        python_model=str(folder / "echo.py"),
        signature=signature_of(NEXT_SHOP_PREDICTIONS, ()),
        pip_requirements=["mlflow"],
    )
    return mlflow.pyfunc.load_model(str(folder / "model"))


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame([VISIT]),
        pd.DataFrame([VISIT | {"arrived_at": ARRIVAL.tz_convert("Europe/Berlin")}]),
        pd.DataFrame([VISIT | {"unread": object()}]),
        pd.DataFrame([VISIT]).rename(columns={"user_id": "MAC", "shop_id": "Shop ID"}),
        VISIT,
        [VISIT],
        {name: [value] for name, value in VISIT.items()},
    ],
    ids=["frame", "zoned", "more columns", "own names", "record", "records", "columns"],
)
def test_input_is_read_by_the_rules_of_files(model, rows):
    read = model.predict(rows)
    assert read[list(VISIT)].to_numpy().tolist() == [["7", "s", ARRIVAL]]


@pytest.mark.parametrize("form", ["dataframe_records", "inputs", "instances"])
def test_each_form_of_request_is_answered_with_its_parameters(model, form):
    visits = [VISIT | {"arrived_at": "soon"}, VISIT, VISIT]
    body = json.dumps({form: visits, "params": {"top_k": 1, "skip_bad_rows": True}})
    answer = scoring_server.invocations(body, "application/json", model, None)
    assert [row["user_id"] for row in json.loads(answer.response)["predictions"]] == ["7"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"user_id": "secret", "shop_id": "s"}], "no column for arrived_at"),
        ([{"user_id": "secret", "shop_id": "s", "arrived_at": "soon"}], "arrived_at is no time"),
        ({"secret": ["other"]}, "no column for user_id"),
    ],
)
def test_errors_quote_no_visitor(model, rows, message):
    with pytest.raises(FootfallError, match=message) as error:
        model.predict(rows)
    assert "secret" not in str(error.value)
    assert type(error.value).__name__ == "FootfallError"


SECRET_VISIT = VISIT | {"user_id": "secret"}


def test_text_that_is_not_unicode_is_refused_by_its_column(model):
    with pytest.raises(Exception, match=r"shop_id .* Unicode"):
        model.predict(pd.DataFrame([SECRET_VISIT | {"shop_id": "\ud800"}], dtype=object))


@pytest.mark.parametrize(
    ("request_body", "message"),
    [
        ({"dataframe_records": [SECRET_VISIT | {"arrived_at": "soon"}]}, "arrived_at is no time"),
        ({"dataframe_records": [SECRET_VISIT | {"shop_id": None}]}, "shop_id is missing"),
        ({"dataframe_records": [SECRET_VISIT | {"arrived_at": {"a": [1]}}]}, "arrived_at"),
        ({"dataframe_records": [SECRET_VISIT | {"arrived_at": [10**30]}]}, "arrived_at"),
        ({"dataframe_records": [SECRET_VISIT | {"shop_id": "\ud800"}]}, "can't encode character"),
        ({"dataframe_records": [{"user_id": "secret", "shop_id": "s"}]}, "column for arrived_at"),
        ({"dataframe_records": [["secret", "s"]]}, "no column for user_id"),
        ({"dataframe_split": {"columns": ["user_id"] * 2, "data": [["secret"] * 2]}}, "user_id"),
        ({"instances": [SECRET_VISIT], "params": {"top_k": 0}}, "top_k must be 1 or more"),
        ({"inputs": {"user_id": ["secret"], "shop_id": ["a", "b"]}}, "no table"),
        ({"inputs": "secret"}, "no table"),
        ({"inputs": [[["secret"]]]}, "no table|no column"),
    ],
)
def test_a_bad_request_gets_a_400_with_the_cause_and_no_row(
    model, request_body, message, monkeypatch
):
    # Starting the server sets this for good.
    monkeypatch.setenv("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "true")
    answer = TestClient(scoring_server.init(model)).post(
        "/invocations",
        content=json.dumps(request_body),
        headers={"Content-Type": "application/json"},
    )
    assert answer.status_code == 400
    assert re.search(message, answer.json()["message"])
    assert "secret" not in answer.text
