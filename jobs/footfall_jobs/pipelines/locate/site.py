"""What the locate stages know of the site."""

from footfall.locate.preparation import Site

from ...engine.job import Job
from ...engine.state import PipelineState
from ..common.inputs import CLOCK, PLAN


def site_of(inputs: Job | PipelineState) -> Site:
    shops = inputs.load(PLAN).shops.drop_columns("geometry")
    return Site(shops, inputs.load(CLOCK), inputs.settings.locate, inputs.settings.seed)
