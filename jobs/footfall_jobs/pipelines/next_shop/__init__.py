"""The stages that train the next-shop model, and its experiments."""
