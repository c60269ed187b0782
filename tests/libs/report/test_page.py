from dataclasses import replace
from datetime import date
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Comparison, Verdict
from footfall.evaluation.scores import Interval
from footfall.report.content import ReportContent, visitors_by_shop
from footfall.report.page import render_report
from footfall.tables import PAYMENTS, SHOPS, VISITS
from support.points import shuffled

VISITOR = "v1s1t0r"
MARKUP = '<script>alert("x")</script>'
NOON = pd.Timestamp("2026-03-02 12:00", tz="UTC")


class Page(HTMLParser):
    """The page as a browser would read it: its tags, and the texts under each heading."""

    def __init__(self, content):
        super().__init__()
        self.html, self.tags, self.attributes = render_report(content), [], set()
        self.under, self._heading = {"": []}, ""
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        if not text.strip() or self.tags[-1] == "style":
            return
        if self.tags[-1] in ("h1", "h2", "h3"):
            self._heading = text
            self.under[text] = []
        else:
            self.under[self._heading].append(text.strip())

    def __getitem__(self, heading):
        return " | ".join(self.under[heading])


def shops(names=("Tea", "老街饺子馆", "Rare")):
    outlines = [shapely.box(13e6 + 6 * n, 4e6, 13e6 + 6 * n + 6, 4e6 + 6).wkb for n in range(3)]
    rows = zip("abc", (1, 1, -1), names, outlines, strict=True)
    keys = ("shop_id", "floor", "name", "geometry")
    return pa.Table.from_pylist([dict(zip(keys, row, strict=True)) for row in rows], SHOPS)


def visits():
    """Eight visitors go from a to b. Four of them go on to c and back, 37 times."""
    rows = []
    for visitor in range(8):
        for step, shop in enumerate("ab" + "cb" * 37 * (visitor < 4)):
            arrived_at = NOON + pd.Timedelta(hours=step)
            left_at = arrived_at + pd.Timedelta(minutes={"a": 12, "b": 6, "c": 50}[shop])
            rows.append(("t", f"{VISITOR}{visitor}", shop, arrived_at, left_at))
    return pa.Table.from_pandas(pd.DataFrame(rows, columns=VISITS.names), VISITS)


def evaluation():
    """Ten visitors are asked twice. The model is right about a and takes b for a."""
    cases = pd.DataFrame(
        {
            "key": [f"{VISITOR}{number}" for number in range(20)],
            "unit": np.arange(20) // 2,
            "shop_id": ["a", "b"] * 10,
            "top_shop_id": "a",
            "top_probability": 0.75,
            "rank_group_lstm": [1, 2] * 10,
            "rank_markov": [4, 0] * 10,
            "by_prefix_length": [1, 2] * 10,
            "by_mall": ["big"] * 12 + ["small"] * 8,
        }
    )
    tables = {
        "importance": pd.DataFrame(
            {"feature": ["gps/near", "gps/far"], "family": "gps", "share": [0.75, 0.25]}
        ),
        "groups": pd.DataFrame(
            {
                "group": [1, 2],
                "trips": [60, 40],
                "visitors": [55, 4],
                "common_moves": [[["a", "b"]], [["c", "a"]]],
                "typical_shops": [["b"], ["c"]],
            }
        ),
        "coverage": pd.DataFrame({"source": ["union"], "coverage": 0.9, "mean_candidates": 12.0}),
    }
    curves = {"lstm/training_loss": [3.0, float("nan"), 1.0], "flat": [2.0], "none": []}
    return Evaluation("group_lstm", "markov", visits(), cases, {}, curves, tables)


@pytest.fixture(scope="module")
def content():
    baseline = Comparison("markov", 20, 0.75, 0.125, Interval(0.625, 0.5, 0.75))
    champion = Comparison("champion", 20, 0.75, 0.85, Interval(-0.1, -0.15, -0.05))
    return ReportContent(
        site="mall",
        model_name="mall-next-shop",
        day=date(2026, 3, 2),
        verdict=Verdict(False, "It is worse than the champion.", baseline, champion),
        evaluation=evaluation(),
        shops=shops(),
        rows=visits(),
        counts={"stays": {"kept": 897, "dropped_jump": 100, "dropped_invalid": 3}},
        histograms={"track_points": [90, 7, 3, 0, 0, 0, 0, 0, 0, 0]},
        days_left_out={date(2026, 3, 1): "floor 2 is dead"},
        champion_visitors={"a": 30, "b": 10, "closed": 9},
    )


@pytest.fixture(scope="module")
def page(content):
    return Page(content)


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Not promoted", "It is worse than the champion. | 50.0% | right first time | 100.0%"),
        ("This model against its rivals", "Champion | -0.100 | -0.150 to -0.050 | 0.750 | 0.850"),
        ("This model against its rivals", "Markov (baseline) | +0.625"),
        ("Every method on the held-out questions", "(baseline) | 0.0% | 0.0% to 30.0% | 0.0% | 50"),
        ("Rows at the stays stage", "Kept | 897 | 89.7% | Dropped: jump | 100 | 10.0%"),
        ("Days left out of training", "2026-03-01 | floor 2 is dead"),
        ("Track lengths", "1 | 90 | 90.0% | 2 to 3 | 7 | 7.0%"),
        ("Visits by shop", "Floor 1 | Tea: 8 | 老街饺子馆: 156"),
        ("Busiest shops", "老街饺子馆 | 156 | 8 | Tea | 8 | 8"),
        ("Dwell", "5 min to 10 min | 156 | 50.0% | 10 min to 15 min | 8"),
        ("Longest dwell", "Tea | 12 min | 8 | 老街饺子馆 | 6 min | 8"),
        (
            "Group 1",
            "60 trips (60%) by 55 visitors | Typical shops | 老街饺子馆 | Commonest moves | Tea →",
        ),
        ("LSTM", "Training loss"),
        ("Importance by feature", "GPS: near | 75.0% | GPS: far | 25.0%"),
        ("Candidate coverage", "Union | 90.0% | 12.0"),
        ("Accuracy by prefix length", "1 | 100.0% | 70.0% to 100.0% | 10 | 2 | 0.0%"),
        ("Most-confused shops", "老街饺子馆, often taken for Tea | 10 | 100%"),
        ("Calibration", "25.0 points"),
        ("In brief", "Moved | 25.0% of visitors"),
        ("In brief", "Newly busy | none | Gone quiet | closed"),
        ("Largest changes of share", "老街饺子馆 | 25.00% | 50.00% | Tea | 75.00% | 50.00%"),
    ],
)
def test_figures_worked_out_by_hand(page, heading, expected):
    assert expected in page[heading]


def test_the_verdict_comes_first(page):
    assert list(page.under)[1] == "Not promoted"


def test_what_rests_on_under_five_visitors_is_hidden(page):
    assert "148" not in " ".join(page[heading] for heading in page.under)
    assert page.html.count("Rare") == 1
    assert "Floor B1 | Rare: under 5 visitors" in page["Visits by shop"]
    assert page["Top flows from shop to shop"].endswith("Visitors | Tea → 老街饺子馆 | 8 | 8")
    assert page["Dwell"].endswith("30 min to 60 min | hidden")
    assert page["Group 2"].startswith("Hidden")
    assert page["Accuracy by mall"].endswith("small | under 5 visitors")
    assert page["Rows at the stays stage"].endswith("Dropped: invalid | under 5")
    assert "4 to 7 | under 5 |" in page["Track lengths"]
    assert visitors_by_shop(visits()) == {"a": 8, "b": 8}


def test_no_visitor_id_reaches_the_page(page):
    assert VISITOR not in page.html


def test_users_text_stays_text_and_nothing_is_fetched(content):
    cases = content.evaluation.cases.assign(by_mall=MARKUP)
    page = Page(
        replace(
            content,
            site=MARKUP,
            shops=shops([MARKUP, '"><img src=x>', "</style></svg>{{ 7 * 7 }}"]),
            verdict=Verdict(True, MARKUP, flags=(MARKUP,)),
            days_left_out={content.day: MARKUP},
            evaluation=replace(content.evaluation, cases=cases),
        )
    )
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "url(" not in page.html
    assert MARKUP in page["Busiest shops"]
    assert "</style></svg>{{ 7 * 7 }}" in page["Visits by shop"]


def test_row_order_changes_nothing(content, page):
    reordered = replace(content, rows=shuffled(content.rows), shops=shuffled(content.shops, 3))
    assert render_report(reordered) == page.html


def test_shops_of_one_name_are_told_apart(content):
    page = Page(replace(content, shops=shops(["Tea", "Tea", None])))
    assert "Tea (a) → Tea (b)" in page["Top flows from shop to shop"]


def test_payments_in_many_malls_without_a_plan(content):
    payments = pa.Table.from_pylist(content.rows.to_pylist(), PAYMENTS)
    cases = pd.concat([content.evaluation.cases.assign(by_mall=f"m{n}") for n in range(97)])
    evaluated = replace(content.evaluation, cases=cases, tables={})
    page = Page(replace(content, rows=payments, shops=SHOPS.empty_table(), evaluation=evaluated))
    assert page["Busiest shops"] == "Shop | Payments | Visitors | b | 156 | 8 | a | 8 | 8"
    assert "87 more" in page["Accuracy by mall"]
    assert not {"Dwell", "Groups", "Payments by shop"} & set(page.under)


@pytest.mark.parametrize("size", [0, 1, 8])
def test_a_site_with_next_to_nothing_shows_no_scores(content, size):
    little = replace(content.evaluation, cases=content.evaluation.cases[:size])
    page = Page(replace(content, rows=content.rows[:size], evaluation=little, counts={}))
    assert page["Not promoted"] == content.verdict.reason
    assert page["Accuracy"].startswith("Hidden")
    assert page["Busiest shops"] == "Nothing here has 5 visitors or more."


def test_visits_without_departures_and_a_first_model(content):
    rows = content.rows.set_column(4, "left_at", pa.nulls(len(content.rows), VISITS[4].type))
    page = Page(replace(content, rows=rows, champion_visitors=None))
    assert "Dwell" not in page.under
    assert page["Drift"].startswith("There is no champion")
