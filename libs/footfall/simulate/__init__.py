"""A simulated mall with known ground truth."""
