"""An action on the scene, split so that its slow part can run in another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bosslib.progress import Progress, silent
from bosslib.workers.process import Task, run_apart


@dataclass(frozen=True)
class Job:
    """Making one reads the scene, and only `finish` changes it. So a job that is dropped leaves no trace."""

    task: Task
    finish: Callable[[Any], Any] = lambda outcome: outcome
    starts_processes: bool = False

    def run(self, progress: Progress | None = None) -> Any:
        """Do it now, and return what `finish` does."""
        progress = progress or silent
        return self.finish(run_apart(self.task, progress) if self.starts_processes else self.task(progress))
