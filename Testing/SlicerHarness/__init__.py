"""Slicer's real core libraries, with strict stand-ins for what only the desktop application has.

A stand-in raises on any name that it does not know. Check a name against Slicer's source before adding it.
"""
