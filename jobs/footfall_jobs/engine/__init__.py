"""Declared stages, the one rule that says which are stale, and what runs them."""
