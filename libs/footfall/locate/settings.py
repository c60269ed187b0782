"""Settings of the locate model. Only `bottom_layer` can change without redoing the features."""

from typing import Literal

from pydantic import Field

from ..section import Section

Normalisation = Literal["exponential", "min_max", "z_score", "none"]


class SplitSettings(Section):
    max_training_rows: int = Field(60_000, ge=10)
    """Payments that the bottom layer learns from. The history isn't limited by this."""
    max_validation_rows: int = Field(12_000, ge=10)
    """Payments that stop, calibrate and choose the methods."""
    max_test_rows: int = Field(10_000, ge=10)
    """Payments that are scored for the report and for promotion."""


class StableApSettings(Section):
    min_scans: int = Field(10, ge=1)
    """Scans that must have heard an AP."""
    min_days: int = Field(2, ge=1)
    """Days on which it must have been heard."""
    min_users: int = Field(3, ge=1)
    """Users who must have heard it."""
    min_peak_dbm: float = Field(-90, ge=-127, le=0)
    """The strength that its strongest reading must reach."""
    chi_square_share: float = Field(0.9, gt=0, le=1)
    """The share of a mall's APs, by their chi-square against the shops, that may be kept."""
    adapts_to_short_history: bool = True
    """Lower the first three rules to what three quarters of the mall's shops reach themselves."""


class TopLayerSettings(Section):
    model: Literal["network", "xgboost", "lightgbm"] = "network"
    """The multi-class model of each mall. The boosters are the paper's, and far slower."""
    normalisation: Normalisation = "exponential"
    """How a reading becomes the model's input."""
    base: float = Field(1.035, gt=1, le=3)
    """The base of the exponential normalisation."""
    epochs: int = Field(20, ge=1, le=1000)
    """The network's passes over a mall's scans, at most."""
    max_steps_per_shop: int = Field(1500, ge=10)
    """Limits the network's steps in a busy mall."""
    rounds: int = Field(40, ge=1, le=5000)
    """A booster's rounds, each of one tree for every shop."""


class HistorySettings(Section):
    max_aps_per_scan: int = Field(40, ge=3, le=63)
    """The strongest stable APs of a scan that are used."""
    max_scans_per_shop: int = Field(150, ge=1)
    """A shop's scans that are searched for the nearest."""
    max_sequences_per_shop: int = Field(20, ge=1)
    """Those of them over which the Jaccard and edit distances are averaged."""
    max_fixes_per_shop: int = Field(2000, ge=1)
    """A shop's GPS fixes that are kept."""
    max_fix_distance_m: float = Field(2000, gt=0, le=100_000)
    """A fix further than this from the mall's median counts as missing."""


class CandidateSettings(Section):
    top_layer: int = Field(10, ge=1, le=100)
    """Shops taken from the top layer, or from the nearest fixes for a row without Wi-Fi."""
    neighbours: int = Field(4, ge=1, le=100)
    """Further shops taken from the nearest scans or fixes."""


class BottomLayerSettings(Section):
    max_rounds: int = Field(150, ge=1, le=5000)
    """Boosting rounds, unless validation stops them sooner."""
    learning_rate: float = Field(0.1, gt=0, le=1)
    """The shrinkage of XGBoost and LightGBM."""
    ranker_learning_rate: float = Field(0.2, gt=0, le=1)
    """The shrinkage of the ranker's trees."""
    forest_trees: int = Field(40, ge=1, le=5000)
    """Trees in the random forest."""
    keep_all_methods: bool = False
    """Refit and save every method, so that `predict` can be asked for one that wasn't chosen."""


class LocateSettings(Section):
    split: SplitSettings = SplitSettings()
    """How many payments are held out."""
    stable_aps: StableApSettings = StableApSettings()
    """Which access points are taken to be fixed."""
    top_layer: TopLayerSettings = TopLayerSettings()
    """The model that proposes shops from a scan."""
    history: HistorySettings = HistorySettings()
    """What is remembered of each shop."""
    candidates: CandidateSettings = CandidateSettings()
    """How many shops the bottom layer chooses among."""
    bottom_layer: BottomLayerSettings = BottomLayerSettings()
    """The models that choose."""
