"""The stages of the locate model."""
