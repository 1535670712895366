"""A worker's share of `cohort`: one case, from its files to what the study stores."""

from pathlib import Path

from bosslib.files.body_file import as_stored
from bosslib.files.cases import CaseFiles
from bosslib.files.study_cases import Contribution
from bosslib.model.body import Body
from bosslib.workflows.register import RegisterOptions, register
from bosslib.workflows.study_model import contribution_of

Registered = tuple[Body, Contribution]


def register_case(files: CaseFiles, model: Path) -> Registered:
    result = register(RegisterOptions(files, model=model))
    body = as_stored(result.body)  # so that `add` would get the same sample
    return body, contribution_of(result.template, body)
