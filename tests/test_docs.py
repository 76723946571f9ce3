"""Runs the examples in the README and the docs, page by page, as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import running_server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def examples(page, language):
    return [
        code for kind, title, code in BLOCK.findall(page.read_text("utf-8")) if kind == language and not title
    ]


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in ("python", "sh")
        if examples(page, language)
    ],
)
def test_the_examples_run(page, language, tmp_path):
    for _, title, content in BLOCK.findall(page.read_text("utf-8")):
        if title:
            (tmp_path / title).write_text(content, "utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = tmp_path / f"page_{language}"
    script.write_text("\n".join(examples(page, language)), "utf-8")
    database = str(tmp_path / "docs.db")
    with running_server(database) as server:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "ROWKEEP_DB": database,
            "ROWKEEP_URL": server.url,
            "ROWKEEP_TOKEN": server.token,
        }
        command = [sys.executable] if language == "python" else ["bash", "-e", "-o", "pipefail"]
        done = subprocess.run(
            [*command, script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
