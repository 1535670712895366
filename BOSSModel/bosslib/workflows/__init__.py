"""One function for each user action, which the command line and the Slicer modules both call.

Each takes a frozen dataclass of options and a progress callback, and returns a frozen dataclass of results.
Bad input raises `bosslib.errors.InputError`. Import from the action's own module, which loads only what it needs.
"""
