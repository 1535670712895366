"""Default patients: whole bodies from a few facts."""
