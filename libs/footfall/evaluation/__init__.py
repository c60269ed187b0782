"""Scores, intervals and the rules that judge a day or a model."""
