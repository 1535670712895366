"""The backend of BOSS. Start at `bosslib.workflows`, which has one function for each user action.

Coordinates are RAS millimetres throughout; only `bosslib.files` converts.
"""

__version__ = "0.1.0"
