"""The files of a run: what it was asked to do, its log, and the state to resume from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from amr_cli.migrations.runs import upgrade_run
from amr_cli.model.stored import bundled_folder
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic, read_text, require_absent, write_text
from amr_cli.training.recipe import Recipe, Table

FORMAT_VERSION = 4


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    fields: dict[str, Any]

    def part(self, prefix: str) -> dict[str, Tensor]:
        prefix += "/"
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}


class RunFolder:
    def __init__(self, path: Path, recipe_name: str = "") -> None:
        self.path, self._recipe_name = path, recipe_name
        self._plan = path / "run.json"
        self._log = path / "metrics.jsonl"
        self._checkpoint = path / "checkpoint.safetensors"
        self._vocabularies = path / "vocabularies"

    def require_free(self, resume: bool) -> None:
        if not (resume and self._plan.exists()):
            resumable = self._plan.exists()
            require_absent(self.path, f"choose another --out{', or add --resume' * resumable}")

    def recipe_name(self) -> str | None:
        """The one that this run began under, if it has begun."""
        return self._read_plan().get("recipe_name") if self._plan.exists() else None

    def begun_with(self) -> Table | None:
        """The settings that this run began with, if it began under this recipe's name."""
        plan = self._read_plan() if self._plan.exists() else {}
        same_name = plan.get("recipe_name") in (None, self._recipe_name)
        return plan.get("recipe") if same_name else None

    def with_own_vocabularies(self, recipe: Recipe) -> Recipe:
        """The recipe, reading this run's copies of the bundled vocabularies where it has them.

        A checkpoint has a row for each sound, and an upgrade may change the bundled sounds.
        """
        copies = {path: self._vocabularies / path.name for path in recipe.bundled_vocabularies}
        return recipe.with_vocabularies({k: copy for k, copy in copies.items() if copy.exists()})

    def begin(self, recipe: Recipe, inputs: Mapping[str, Any]) -> None:
        """Record the plan, or on resuming insist that it is the same."""
        now = {"recipe": recipe.as_table(), **inputs}
        before = self._read_plan() if self._plan.exists() else {}
        if changed := [key for key in now if before.get(key, now[key]) != now[key]]:
            raise AmrError(
                f"{self.path}: cannot resume with different {' and '.join(changed)}; "
                f"repeat the command that {self._plan.name} records, or choose another --out"
            )
        plan = {"format_version": FORMAT_VERSION, "recipe_name": self._recipe_name, **now}
        write_text(self._plan, json.dumps(plan, indent=2) + "\n")
        for path in recipe.bundled_vocabularies:
            write_text(self._vocabularies / path.name, read_text(path))

    def _read_plan(self) -> dict[str, Any]:
        try:
            plan: dict[str, Any] = json.loads(read_text(self._plan))
        except ValueError as error:
            raise AmrError(f"{self._plan}: damaged; choose another --out") from error
        if plan["format_version"] > FORMAT_VERSION:
            raise AmrError(f"{self._plan}: saved by a newer amr; upgrade to resume")
        if plan["format_version"] < FORMAT_VERSION:
            upgrade_run(plan, bundled_folder(), self._vocabularies)
        # With every setting stated, so that none is taken from a bundled recipe as it is today.
        return plan | {"recipe": Recipe.model_validate(plan["recipe"]).as_table()}

    def log(self, record: Mapping[str, Any]) -> None:
        with self._log.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def validations(self) -> list[dict[str, Any]]:
        lines = read_text(self._log).splitlines() if self._log.exists() else []
        return [record for record in map(json.loads, lines) if "validation" in record]

    def rewind_log(self, step: int) -> None:
        """Drop what a killed run logged after its last checkpoint, and any half-written line."""
        lines = read_text(self._log).split("\n")[:-1] if self._log.exists() and step else []
        write_text(self._log, "".join(f"{x}\n" for x in lines if json.loads(x)["step"] <= step))

    def save(self, checkpoint: Checkpoint) -> None:
        metadata = {"format_version": str(FORMAT_VERSION), "fields": json.dumps(checkpoint.fields)}
        with atomic(self._checkpoint) as scratch:
            scratch.write_bytes(safetensors.torch.save(checkpoint.tensors, metadata))

    def load(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        try:
            with safetensors.safe_open(self._checkpoint, "pt") as file:
                metadata = file.metadata()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise AmrError(f"{self._checkpoint}: saved by a newer amr; upgrade to resume")
            tensors = safetensors.torch.load_file(self._checkpoint)
        except SafetensorError as error:
            raise AmrError(f"{self._checkpoint}: damaged; delete it to start again") from error
        return Checkpoint(tensors, json.loads(metadata["fields"]))
