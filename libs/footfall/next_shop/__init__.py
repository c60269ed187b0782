"""Indoor-WhereNext: where a visitor goes next."""
