"""The manual's links lead somewhere, and its Python examples run."""

import re
from pathlib import Path

import pytest

from bosslib.workflows.demo import write_synthetic_case

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.parametrize("page", [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(("page", "printed"), [("inputs.md", "observed"), ("model.md", "torch.Size")])
def test_the_python_example_runs(tmp_path, monkeypatch, capsys, page, printed):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / page).read_text(encoding="utf-8"), re.S)
    if "synthetic-scan" in example:
        write_synthetic_case(Path("demo/synthetic-scan"))
    exec(example, {})
    assert printed in capsys.readouterr().out
