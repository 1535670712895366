"""How well a model describes cases, and what it is like on its own."""
