"""The one reader of users' files, for ingest and for prediction."""
