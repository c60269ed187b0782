"""A site of visits and payments whose served accuracy can be measured."""

from contextlib import contextmanager

import pandas as pd

from footfall_jobs.cli.predict import predict_file
from footfall_jobs.tracking.registry import open_registry
from support.sites import SHOP_COUNT, Site, payments_of, visits_of


def with_ids_moved(rows, step=1, factor=1):
    """A factor of 5 permutes the ids, so that no shop leads to the same one as before."""
    numbers = (rows["shop_id"].str[1:].astype(int) * factor + step) % SHOP_COUNT
    return rows.assign(shop_id="s" + numbers.astype(str))


def with_new_aps(rows):
    return rows.assign(wifi_infos=rows["wifi_infos"].str.replace("ap", "new"))


class GateSite(Site):
    def __init__(self, folder, settings=""):
        inputs = 'visits = "visits"\npayments = "payments"\nshops = "shops.csv"'
        super().__init__(folder, inputs, settings)

    def deliver_shops(self, **valid_to):
        ids = pd.Series([*(f"s{number}" for number in range(SHOP_COUNT)), "kiosk"])
        self.deliver(pd.DataFrame({"shop_id": ids, "valid_to": ids.map(valid_to)}), "shops.csv")

    def next_shop_accuracy(self, step=1):
        """Of the champion, on the last move of other people's trips."""
        visits = visits_of(99, trips=400, step=step)
        is_last = visits.index % 4 == 3
        return self._accuracy("next-shop", visits[~is_last], visits[is_last], "user_id")

    def locate_accuracy(self, change=lambda rows: rows):
        payments = change(payments_of(99)).reset_index(names="row_id")
        return self._accuracy("locate", payments.drop(columns="shop_id"), payments, "row_id")

    def texts(self, event):
        return [each["text"] for each in self.events() if each["event"] == event]

    @contextmanager
    def registry(self, model="next-shop"):
        with open_registry(self.settings, model) as registry:
            yield registry

    def _accuracy(self, model, queries, right, key):
        output = self.folder / "answers.csv"
        predict_file(self.settings, model, self.deliver(queries, "queries.csv"), output, 1)
        return len(pd.read_csv(output).merge(right, on=[key, "shop_id"])) / len(right)
