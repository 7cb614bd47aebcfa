"""The manual and the package."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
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


def test_the_wheel_searches_outside_the_checkout(model, dog, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"amr", "amr_cli"}
        wheel.extractall(tmp_path)
    script = "import amr_cli, sys; m = amr_cli.Model()\n"
    script += "print(m.folder, m.search(sys.argv[1], 'dog')[0].rank)"
    printed = subprocess.check_output([sys.executable, "-c", script, dog], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "amr_cli" / "bundled" / "default"), "1"]
    cut = [sys.executable, "-m", "amr_cli", "cut", dog, "dog barking", "-o", "clean.wav"]
    subprocess.run(cut, cwd=tmp_path, check=True)
    assert 0 < (tmp_path / "clean.wav").stat().st_size < dog.stat().st_size
    assert sum(path.stat().st_size for path in model.folder.iterdir()) < 20e6
