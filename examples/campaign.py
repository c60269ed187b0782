"""Offer each visitor the likeliest partner shop that they haven't been to on this trip.

Usage: campaign.py SITE VISITS_FOLDER PARTNER_SHOP...
Needs MLFLOW_TRACKING_URI, and FOOTFALL_USER_KEY_FILE for the model to know its regulars.
"""

import sys

import mlflow
import pandas as pd

LEAST_PROBABILITY = 0.03

site, folder, *partners = sys.argv[1:]
model = mlflow.pyfunc.load_model(f"models:/{site}-next-shop@champion")
params = {"top_k": 1, "only_shops": partners, "exclude_visited": True}
answers = model.predict(pd.read_parquet(folder), params=params)

# A filter leaves probabilities as they are, so a visitor who is unlikely to go gets no offer.
offers = answers[answers["probability"] >= LEAST_PROBABILITY]
offers[["user_id", "trip_id", "shop_id", "probability"]].to_parquet("offers.parquet")
print(offers.groupby("shop_id")["probability"].agg(offers="size", expected_visits="sum").round(1))
