"""Settings of the next-shop model, in a section for each stage that reads them."""

from pydantic import Field

from ..section import Section


class SequenceSettings(Section):
    validation_share: float = Field(0.15, gt=0, le=0.4)
    """The share of trips, just before the test trips, that stops training and picks the method."""
    test_share: float = Field(0.1, gt=0, le=0.4)
    """The share of trips, the newest, on which the methods are scored."""
    max_held_out_trips: int = Field(3000, ge=1)
    """The most trips in the validation part, and in the test part."""
    vector_size: int = Field(32, ge=2, le=256)
    """The length of a shop's node2vec vector."""
    return_parameter: float = Field(1.0, ge=0.1, le=10)
    """node2vec's p: above 1, a walk seldom steps straight back."""
    in_out_parameter: float = Field(1.0, ge=0.1, le=10)
    """node2vec's q: above 1, a walk stays near where it was."""


class SimilaritySettings(Section):
    alpha: float = Field(0.4, ge=0, le=1)
    """The weight of the spatial distance (LCSS); the semantic distance (DTW) has the rest."""
    neighbours: int = Field(10, ge=1, le=100)
    """How many of its nearest trips each trip may choose as its exemplar."""
    shared_candidates: int = Field(128, ge=1, le=2000)
    """How many trips every trip may choose as its exemplar."""
    max_trips: int = Field(50_000, ge=2, le=500_000)
    """Past this many training trips, exemplars are chosen on a sample of this size."""


class GroupSettings(Section):
    max_groups: int = Field(10, ge=1, le=1000)
    """The most groups. Each costs an LSTM."""
    min_trips: int = Field(50, ge=1)
    """The fewest trips in a group; a smaller one is dissolved."""
    damping: float = Field(0.7, ge=0.5, lt=1)
    """The share of its old value that a message of affinity propagation keeps."""
    max_iterations: int = Field(1000, ge=1)
    """The most rounds of affinity propagation."""


class LstmSettings(Section):
    hidden_units: int = Field(48, ge=2, le=1024)
    """The size of the LSTM's state."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of inputs and outputs that training hides."""
    learning_rate: float = Field(0.03, gt=0, le=1)
    """Adam's first step size for the LSTM of all visitors."""
    tuning_rate: float = Field(0.0015, gt=0, le=1)
    """Adam's first step size when that LSTM is tuned for a group."""
    max_epochs: int = Field(15, ge=1)
    """The most passes over the training trips."""
    patience_epochs: int = Field(2, ge=1)
    """Training stops after this many epochs without a better validation loss."""


class RankerSettings(Section):
    candidates: int = Field(32, ge=2, le=512)
    """How many likely shops the ranker reorders for each trip."""
    members: int = Field(4, ge=1, le=32)
    """How many networks, from different random starts, are averaged."""
    hidden_units: int = Field(24, ge=1, le=512)
    """The width of each network."""
    max_epochs: int = Field(12, ge=1)
    """The most passes over the training examples; many examples get fewer."""
    max_examples: int = Field(60_000, ge=100)
    """The most moves from shop to shop that the ranker learns from; more are sampled."""


class HistorySettings(Section):
    max_visitors: int = Field(100_000, ge=0, le=2_000_000)
    """How many visitors a model remembers, those with the most trips first. 0 remembers nobody."""
    days: int = Field(365, ge=1)
    """How far back histories reach beyond the training window, if retention keeps those days."""


class NextShopSettings(Section):
    sequences: SequenceSettings = SequenceSettings()
    similarity: SimilaritySettings = SimilaritySettings()
    groups: GroupSettings = GroupSettings()
    lstm: LstmSettings = LstmSettings()
    ranker: RankerSettings = RankerSettings()
    histories: HistorySettings = HistorySettings()
