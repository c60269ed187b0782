"""What the locate stages know of the site."""

from footfall.locate.preparation import Site

from ..run import Run


def site_of(run: Run) -> Site:
    return Site(
        run.shops.drop_columns("geometry"), run.clock, run.settings.locate, run.settings.seed
    )
