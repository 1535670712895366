"""The articulated body model (Eq. 1 of the BOSS paper)."""
