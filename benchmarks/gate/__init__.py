"""Sixty nights of a simulated site, with bad days, shop changes and lasting changes."""
