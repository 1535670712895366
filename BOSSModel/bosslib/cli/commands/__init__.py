"""One module for each command, with its help as the docstring, `add_arguments`, and a `run` that returns a summary.

`run` imports its workflow itself, so that `boss --help` is instant.
"""
