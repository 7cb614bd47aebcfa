"""The manual and the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, amr_process, need

pytestmark = pytest.mark.bundled_model


def test_the_reference_is_current():
    script = [sys.executable, ROOT / "docs" / "reference.py", "--check"]
    assert subprocess.run(script).returncode == 0, "run `make reference`"


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                name,
                anchor,
            )


def test_the_pipeline_examples_run(model, dog, ffmpeg, tmp_path):
    need(shutil.which("jq"), "jq")
    (tmp_path / "recordings").mkdir()
    for name in ("clip.wav", "recordings/a b.wav"):
        shutil.copy(dog, tmp_path / name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    examples = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "pipelines.md").read_text(), re.S)
    assert len(examples) >= 4
    for example in examples:
        shell = ["bash", "-euo", "pipefail", "-c", example]
        subprocess.run(shell, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / "hit-1.mp3").exists()


def test_shell_completion():
    words = {"COMP_WORDS": "amr search --format ra", "COMP_CWORD": "3"}
    assert amr_process(_AMR_COMPLETE="complete_bash", **words).out.split() == ["raven"]


def test_the_version_is_the_changelogs_newest(amr):
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert amr("--version").out.split()[-1] == newest
