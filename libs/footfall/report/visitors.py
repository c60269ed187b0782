"""The chapters on what visitors did: where, for how long, in what order, and what has changed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SECOND_US
from ..evaluation.outcome import MIN_VISITORS
from ..shops import valid_on
from ..trajectories.traffic import shop_flows
from .content import ReportContent
from .figures import Bar, Bars, Chapter, Facts, Figure, count_bar
from .names import ShopNames
from .plans import floor_plans

_TOP = 10
_DWELL_EDGES_S = (0, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600)


def shops_chapter(content: ReportContent, names: ShopNames, visitors: Mapping[str, int]) -> Chapter:
    rows = content.rows
    are_visits = "arrived_at" in rows.column_names
    noun = "Visits" if are_visits else "Payments"
    totals = rows["shop_id"].to_pandas().value_counts()
    counts = {shop_id: int(totals[shop_id]) for shop_id in visitors}
    busiest = [
        Bar(names[shop_id], counts[shop_id], (f"{counts[shop_id]:,}", f"{visitors[shop_id]:,}"))
        for shop_id in sorted(counts, key=lambda shop_id: -counts[shop_id])[:_TOP]
    ]
    plans = floor_plans(valid_on(content.shops, content.day), counts, names, noun)
    figures: list[Figure] = [plans] if plans else []
    figures.append(Bars("Busiest shops", ("Shop", noun, "Visitors"), busiest))
    if are_visits:
        figures += [_flows(rows, names), *_dwell(rows, names)]
    return Chapter("Shops", "Where visitors went, over the training window.", figures)


def _flows(visits: pa.Table, names: ShopNames) -> Bars:
    flows = shop_flows(visits).filter(pc.field("visitors") >= MIN_VISITORS)
    top = flows.sort_by([("moves", "descending")])[:_TOP]
    rows = [
        Bar(f"{names[source]} → {names[target]}", moves, (f"{moves:,}", f"{visitors:,}"))
        for source, target, visitors, moves in map(dict.values, top.to_pylist())
    ]
    return Bars("Top flows from shop to shop", ("Flow", "Moves", "Visitors"), rows)


def _dwell(visits: pa.Table, names: ShopNames) -> list[Bars]:
    dwell_us = pc.subtract(visits["left_at"], visits["arrived_at"]).cast(pa.int64())
    timed = visits.select(["shop_id", "user_id"]).to_pandas(strings_to_categorical=True)
    timed = timed.assign(dwell_s=dwell_us.to_numpy() / SECOND_US).query("dwell_s >= 0")
    if timed.empty:
        return []

    bins = timed.groupby(np.searchsorted(_DWELL_EDGES_S, timed["dwell_s"], "right") - 1)["user_id"]
    bins = bins.agg(["size", "nunique"])
    bins = bins.reindex(range(bins.index.min(), bins.index.max() + 1), fill_value=0)
    spread = [
        count_bar(_dwell_range(position), count, len(timed), visitors >= MIN_VISITORS)
        for position, count, visitors in bins.itertuples()
    ]
    shops = timed.groupby("shop_id", observed=True).agg(
        median_s=("dwell_s", "median"), visitors=("user_id", "nunique")
    )
    shops = shops[shops["visitors"] >= MIN_VISITORS].sort_index(key=lambda ids: ids.astype(str))
    longest = [
        Bar(names[shop_id], median_s, (_duration(median_s), f"{visitors:,}"))
        for shop_id, median_s, visitors in shops.nlargest(_TOP, "median_s").itertuples()
    ]
    return [
        Bars("Dwell", ("Length of visit", "Visits", "Share"), spread),
        Bars("Longest dwell", ("Shop", "Median", "Visitors"), longest),
    ]


def _dwell_range(position: int) -> str:
    low, *high = map(_duration, _DWELL_EDGES_S[position : position + 2])
    return f"{low} to {high[0]}" if high else f"{low} or more"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else f"{round(seconds / 60, 1):g} min"


def groups_chapter(groups: pd.DataFrame, names: ShopNames, shops: pa.Table) -> Chapter:
    category_of = shops.select(["shop_id", "category"]).to_pandas().groupby("shop_id")["category"]
    category_of = category_of.agg(lambda categories: min(categories.dropna(), default=None))
    figures: list[Figure] = []
    for group in groups.sort_values(["trips", "group"], ascending=[False, True]).itertuples():
        title = f"Group {group.group}"
        if group.visitors < MIN_VISITORS:
            figures.append(Facts(title, [], f"Hidden: fewer than {MIN_VISITORS} visitors."))
            continue
        categories = category_of.reindex(group.typical_shops).value_counts()
        if len(categories) and 2 * categories.iloc[0] > len(group.typical_shops):
            title += f": mostly {categories.index[0]} shops"
        moves = [f"{names[first]} → {names[second]}" for first, second in group.common_moves]
        share = group.trips / groups["trips"].sum()
        facts = [
            ("Size", f"{group.trips:,} trips ({share:.0%}) by {group.visitors:,} visitors"),
            ("Typical shops", ", ".join(names[shop] for shop in group.typical_shops) or "none"),
            ("Commonest moves", "; ".join(moves) or "none"),
        ]
        figures.append(Facts(title, facts))
    introduction = (
        "Training trips that resemble each other. A group's typical shops are those it visits most "
        f"beyond the usual. Only what {MIN_VISITORS} of its visitors share is shown."
    )
    return Chapter("Groups", introduction, figures)


def drift_chapter(
    visitors: Mapping[str, int], champion_visitors: Mapping[str, int] | None, names: ShopNames
) -> Chapter:
    title = "Drift"
    if champion_visitors is None:
        return Chapter(title, "There is no champion to compare with.", [])
    before = pd.Series(champion_visitors, dtype=float).sort_index()
    before, now = before[before >= MIN_VISITORS], pd.Series(visitors, dtype=float)
    both = now.index.intersection(before.index)
    shares = pd.DataFrame({"before": before[both], "now": now[both]}).apply(
        lambda one: one / one.sum()
    )
    shares["change"] = shares["now"] - shares["before"]
    movers = shares.loc[shares["change"].abs().nlargest(_TOP).index].query("change != 0")
    rows = [
        Bar(names[shop], change, (f"{was:.2%}", f"{share:.2%}"), tone="bad" if change < 0 else "")
        for shop, was, share, change in movers.sort_values("change", ascending=False).itertuples()
    ]
    moved = f"{shares['change'].abs().sum() / 2:.1%} of visitors, among the shops in both windows"
    facts = [
        ("Moved", moved if len(both) else "no shop is in both windows"),
        ("Newly busy", _some(now.drop(both), names)),
        ("Gone quiet", _some(before.drop(both), names)),
    ]
    note = f"Busy means {MIN_VISITORS} visitors or more."
    figures: list[Figure] = [Facts("In brief", facts, note)]
    if rows:
        figures.append(Bars("Largest changes of share", ("Shop", "Champion", "Now"), rows))
    introduction = "Each shop's share of visitors, now and in the champion's training window."
    return Chapter(title, introduction, figures)


def _some(visitors: pd.Series, names: ShopNames) -> str:
    listed = ", ".join(names[shop_id] for shop_id in visitors.nlargest(_TOP).index) or "none"
    return listed + (f" and {len(visitors) - _TOP:,} more" if len(visitors) > _TOP else "")
