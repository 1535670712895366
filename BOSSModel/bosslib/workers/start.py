"""What a worker of `process.py` is started with: `python start.py FOLDER`."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])  # Slicer does not pass its module folders on
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

    from bosslib.workers.process import serve

    serve(Path(sys.argv[1]))
