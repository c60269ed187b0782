"""Who must not be in the lake, or only under a pseudonym, and making it so."""
