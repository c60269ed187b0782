"""Airflow's DAG file: a DAG for each model of each site that FOOTFALL_SITES names."""

import os

from footfall_dags.sites import site_dags

globals().update(site_dags(os.environ["FOOTFALL_SITES"]))
