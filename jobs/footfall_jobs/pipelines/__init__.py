"""The stages of each model. `models.py` lists them all."""
