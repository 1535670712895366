"""The `boss` command."""
