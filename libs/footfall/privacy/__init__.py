"""Knowing visitors by keyed hashes, so that their ids needn't be stored."""
