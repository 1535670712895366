"""Learning the shape space from registered bodies (section 2.5)."""
