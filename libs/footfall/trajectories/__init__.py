"""From raw points to shop visits."""
