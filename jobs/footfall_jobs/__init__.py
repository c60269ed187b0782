"""The stages, the lake, tracking and the command line."""
