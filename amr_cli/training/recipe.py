"""A recipe: every setting of a training run, in one TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from amr_cli.datasets.mixing.settings import MixtureSettings
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.encoders.specs import EncoderPair
from amr_cli.model.manifest import DecodingSettings, Manifest
from amr_cli.model.stored import bundled_folder
from amr_cli.network.settings import NetworkSettings
from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text
from amr_cli.support.settings import Settings, explain

Table = dict[str, Any]
Part = Literal["alignment", "alignment.frames", "alignment.captions", "memory", "segmental", "detr"]
NEED_A_LEXICON = ("clauses", "sentences", "gains", "surroundings")


class LossSettings(Settings):
    nll: NonNegativeFloat = 10.0
    risk: NonNegativeFloat = 1.0
    touching: bool = True
    """Whether spans may touch in training."""
    alignment: NonNegativeFloat = 1.0
    captions: NonNegativeInt = 300
    """How many of the vocabulary's sounds each batch's frames are scored against."""
    detr: NonNegativeFloat = 1.0
    detr_class: Literal["cross-entropy", "quality-focal", "varifocal"] = "cross-entropy"
    rehearsal: NonNegativeFloat = 0.0
    """With --init: how firmly to hold on to the sounds that the model knows."""
    vector_noise: NonNegativeFloat = 0.0
    """In nats: noise on the alignment, which is less accurate on new audio than in training."""


class Optimisation(Settings):
    epochs: PositiveFloat = 8
    steps: PositiveInt | None = None
    """Instead of `epochs`."""
    batch_size: PositiveInt = 8
    """Recordings a step, in each process."""
    queries: PositiveInt = 4
    """At most this many of each recording's queries a step."""
    crop_frames: PositiveInt = 300
    learning_rate: PositiveFloat = 2e-3
    muon_rate: NonNegativeFloat = 0.0
    """If above zero, matrices are trained by Muon at this rate instead of by AdamW."""
    weight_decay: NonNegativeFloat = 0.05
    clip_norm: PositiveFloat = 2.0
    average: float = Field(0.99, ge=0, lt=1)
    """The decay of the running average of weights, which is what is validated and kept."""


class Pretraining(Optimisation):
    mixup: bool = False
    """Blend the frames of each recording with another's, and their truths likewise."""
    even_odds: bool = False
    """Remove each sound's training prior from its scores, since searches have other priors."""


class Schedule(Optimisation):
    validations: PositiveInt = 4
    calibrate: bool = True
    silence: float = Field(0.85, ge=0, le=1)
    """The least share of validation's absent sounds that the default threshold silences.

    It is above the four in five that we aim at, since people's recordings are longer.
    """
    frozen: tuple[Part, ...] = ()
    fresh: tuple[Part, ...] = ()
    """Parts that start from random weights despite --init."""
    precision: Literal["no", "bf16", "fp16"] = "no"
    """Mixed precision."""


class TeacherSettings(Settings):
    """They apply with --teacher."""

    vocabulary: tuple[Path, ...] = ()
    """Files that add sounds, and their `tags`, to the recipe's."""
    hours: NonNegativeFloat = 0.0
    """With --clips: of further mixtures, from all the clips, that only the teacher labels."""
    validation_hours: PositiveFloat = 0.5
    soundfont: Path | None = None
    """With --clips: add clips of instruments rendered from it, and of synthesised alarms."""
    crops: NonNegativeInt = 16
    """Of unlabelled audio, a step."""
    balance: float = Field(0.0, ge=0, lt=1)
    """The share of those that are drawn so that every sound is met equally often."""
    weight: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 2.0
    least_precision: float = Field(0.2, ge=0, le=1)
    """A sound without labels is known if it has this AP against the teacher, on held-out audio."""
    share: float = Field(0.6, ge=0, le=1)
    """In a sound that has labels too, of what was learnt from the teacher."""
    search_share: float = Field(0.6, ge=0, le=1)
    """Of the tagger itself, in a search with --tagger."""
    blended: float = Field(0.3, ge=0, le=1)
    """The share of the second stage's queries that have the tagger blended in."""
    broader: float = Field(0.0, ge=0, le=1)
    """In each sound's final vector, of its broader terms'."""
    prior: float = Field(0.5, ge=0, le=1)
    """How much of each sound's mean logit to take out."""
    levelling: float = Field(0.0, ge=0, le=1)
    """With --unlabelled: how far to even out the sounds' scores on recordings that lack them."""
    gain: PositiveFloat = 1.0
    bias: float = 0.0
    """With `gain`, it brings the teacher's logits to the scale of those learnt from labels."""


class Recipe(Settings):
    seed: NonNegativeInt = 0
    vocabulary: Path | None = None
    mixtures: MixtureSettings = MixtureSettings()
    teacher: TeacherSettings = TeacherSettings()
    encoders: EncoderPair = EncoderPair()
    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    pretraining: Pretraining | Literal[False] = False
    """A first stage, for the alignment branch alone."""
    schedule: Schedule = Schedule()
    decoding: DecodingSettings = DecodingSettings()

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for name in NEED_A_LEXICON:
            if getattr(self.network, name) and not self.network.lexicon:
                raise ValueError(f"network.{name} needs network.lexicon")
        return self

    def as_table(self) -> Table:
        return self.model_dump(mode="json", exclude={"vocabulary": True, "teacher": {"vocabulary"}})

    @property
    def keeps_frame_tower(self) -> bool:
        """Whether a run with --init gives frames the same embeddings as that model does."""
        tower, schedule = {"alignment", "alignment.frames"}, self.schedule
        return not (
            self.pretraining or tower & set(schedule.fresh) or not tower & set(schedule.frozen)
        )

    def read_vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.vocabulary) if self.vocabulary else Vocabulary({})

    @property
    def bundled_vocabularies(self) -> list[Path]:
        paths = filter(None, [self.vocabulary, *self.teacher.vocabulary])
        return [path for path in paths if path.parent == bundled_folder().resolve()]

    def with_vocabularies(self, replacements: Mapping[Path, Path]) -> Self:
        own = self.vocabulary and replacements.get(self.vocabulary, self.vocabulary)
        further = tuple(replacements.get(path, path) for path in self.teacher.vocabulary)
        teacher = self.teacher.model_copy(update={"vocabulary": further})
        return self.model_copy(update={"vocabulary": own, "teacher": teacher})


def bundled_recipes() -> dict[str, Path]:
    folder = bundled_folder()
    of_models = {path.parent.name: path for path in folder.glob("*/recipe.toml")}
    return of_models | {path.stem: path for path in folder.glob("recipes/*.toml")}


def load_recipe(
    name: str | None,
    overrides: Sequence[str] = (),
    init: Manifest | None = None,
    begun_with: Table | None = None,
) -> Recipe:
    """A bundled recipe or a file, with overrides such as `loss.risk=0` laid over it.

    What it leaves unsaid about the model comes from `init`, or else from the defaults. The
    defaults and bundled recipes may have changed since a run began, so they yield to what it was
    `begun_with`.
    """
    parts = {"encoders", "network", "decoding"}
    table = init.model_dump(include=parts, exclude_none=True) if init else {}
    if init and init.feature_encoders:
        table["encoders"] = init.feature_encoders.model_dump(exclude_none=True)
    if init:
        table = _merged(table, {"network": {"lexicon": init.network.lexicon}})
    has_clauses = (init and init.network.clauses) or (
        begun_with and begun_with["network"]["clauses"]
    )
    if name:
        table = _merged(table, _read(name, Path(), seen=(), skip_bundled=False))
    if begun_with:
        # This has every setting but the vocabularies' paths, which the recipe has just supplied.
        table = _merged(table, begun_with)
    if begun_with and name:
        # The user's own files go back on top, so that an edit to one is noticed.
        table = _merged(table, _read(name, Path(), seen=(), skip_bundled=True))
    for override in overrides:
        table = _merged(table, _parse_override(override))
    try:
        recipe = Recipe.model_validate(table)
    except ValidationError as error:
        where = " with ".join(filter(None, [name, "--set" * bool(overrides)]))
        raise AmrError(f"{where}: {explain(error)}") from error
    if recipe.network.clauses and not has_clauses:
        raise AmrError("network.clauses cannot be trained; use network.sentences, or leave it out")
    return recipe


def _read_toml(path: Path) -> Table:
    try:
        return _lower_keys(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        hint = "write `key = value`, with text in quotes and decimals with a point"
        raise AmrError(f"{path}: {error}; {hint}") from error


def _read(name: str, folder: Path, seen: tuple[Path, ...], skip_bundled: bool) -> Table:
    if skip_bundled and name in bundled_recipes():
        return {}
    path = bundled_recipes().get(name, folder / name)
    if not path.is_file():
        known = ", ".join(sorted(bundled_recipes()))
        raise AmrError(f"{name}: no such recipe; give a TOML file, or one of {known}")
    if path.resolve() in seen:
        raise AmrError(f"{path}: extends itself")
    table = _read_toml(path)
    if isinstance(table.get("vocabulary"), str):
        table["vocabulary"] = (path.parent / table["vocabulary"]).resolve()
    if isinstance(teacher := table.get("teacher"), dict) and isinstance(
        teacher.get("vocabulary"), list
    ):
        teacher["vocabulary"] = [
            (path.parent / str(file)).resolve() for file in teacher["vocabulary"]
        ]
    if base := table.pop("extends", None):
        return _merged(_read(str(base), path.parent, (*seen, path.resolve()), skip_bundled), table)
    return table


def _parse_override(override: str) -> Table:
    key, _, value = override.partition("=")
    # The shell has usually eaten the quotes around a word.
    for line in (override, f"{key}='{value}'") if value else ():
        with suppress(tomllib.TOMLDecodeError):
            return _lower_keys(tomllib.loads(line))
    raise AmrError(f"--set {override}: write KEY=VALUE, as in loss.risk=0")


def _lower_keys(table: Table) -> Table:
    lowered = {k.lower(): _lower_keys(v) if isinstance(v, dict) else v for k, v in table.items()}
    if len(lowered) < len(table):
        raise AmrError(f"a recipe gives a setting twice, in different letter case: {list(table)}")
    return lowered


def _merged(base: Table, changes: Table) -> Table:
    # An encoder of another kind has other settings.
    other_kind = "kind" in base and changes.get("kind", base["kind"]) != base["kind"]
    merged = {} if other_kind else dict(base)
    if changes.get("lexicon") is False:  # What was inherited along with it goes too.
        merged |= dict.fromkeys(NEED_A_LEXICON, False)
    if changes.get("clauses") or changes.get("sentences"):  # Either replaces the other.
        merged |= {"clauses": False, "sentences": False}
    if changes.get("clauses") or changes.get("sentences") is False:
        merged["surroundings"] = False
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged
