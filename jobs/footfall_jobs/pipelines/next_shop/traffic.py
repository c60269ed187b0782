"""Stage: each day's visitors by shop and hour, and its flows between shops."""

from footfall.trajectories.traffic import shop_flows, shop_traffic

from ...engine.job import Job
from ...lake.store import Partition
from ..common.inputs import CLOCK
from .datasets import SHOP_FLOWS, SHOP_TRAFFIC, VISITS


def count_traffic(job: Job) -> None:
    read_visits, clock = job.reader(VISITS), job.load(CLOCK)
    job.publish_days(SHOP_TRAFFIC, lambda day: Partition(shop_traffic(read_visits(day), clock)))
    job.publish_days(SHOP_FLOWS, lambda day: Partition(shop_flows(read_visits(day))))
