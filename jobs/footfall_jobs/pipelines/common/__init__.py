"""The stages that every model has: ingest, window, promote and expire."""
