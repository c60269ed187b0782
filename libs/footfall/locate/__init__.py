"""SP-Loc: which shop a phone is in."""
