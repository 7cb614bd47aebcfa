"""The shape of a network. This file imports no torch, so that any command can read it."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from amr_cli.support.settings import Settings

CONTEXT_WIDTH = 6
"""What a sentence tells the memory of each frame, beside its alignment."""
SURROUNDINGS_WIDTH, SURROUNDINGS_SECONDS = 7, 30
"""What the memory is told of how each frame stands out, and from how long a stretch."""


class DetrSettings(Settings):
    slots: PositiveInt = 10
    layers: PositiveInt = 2
    max_frames: PositiveInt = 1500
    """Slots place spans relative to the whole recording, so its length is limited."""


class NetworkSettings(Settings):
    alignment_width: PositiveInt = 256
    alignment_dilations: tuple[PositiveInt, ...] = (1, 2)
    lexicon: bool = False
    """Align captions through the training data's named sounds, instead of a perceptron."""
    clauses: bool = False
    """With a lexicon: split a query for two sounds by a probe, which can only be inherited."""
    sentences: bool = False
    """With a lexicon: read "then", "without" and other joining words by rules, instead."""
    gains: bool = False
    """With a lexicon: give each sound a gain and a bias of its own, as a teacher needs."""
    surroundings: bool = False
    """With `sentences`: also give the memory each frame's scores relative to those before it."""
    width: PositiveInt = 96
    """Of the memory."""
    heads: PositiveInt = 4
    attention_layers: PositiveInt = 1
    dilations: tuple[PositiveInt, ...] = (1, 2, 4, 8, 16, 1)
    input_dropout: float = Field(0.2, ge=0, lt=1)
    token_dropout: float = Field(0.5, ge=0, lt=1)
    """The share of training queries whose tokens are hidden, leaving only their alignment."""
    crf: bool = True
    max_span: PositiveInt | None = None
    """D_max, in frames."""
    span_content: bool = False
    duration_prior: Literal["none", "table", "log-normal"] = "none"
    detr: DetrSettings | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.width % (4 * self.heads):
            raise ValueError("width must be a multiple of 4 * heads")
        if self.clauses and self.sentences:
            raise ValueError("clauses and sentences are two ways to split a query; choose one")
        if self.surroundings and not self.sentences:
            raise ValueError("surroundings needs sentences")
        if not self.crf and self.detr is None:
            raise ValueError("without the crf, a network needs [network.detr]")
        if self.max_span is None and (self.span_content or self.duration_prior != "none"):
            raise ValueError("span_content and duration_prior need a max_span")
        return self

    @property
    def reach(self) -> int:
        """How many frames on either side can change a frame's scores."""
        return sum(self.alignment_dilations) + sum(self.dilations)

    @property
    def alignment_inputs(self) -> int:
        return 1 + CONTEXT_WIDTH * self.sentences + SURROUNDINGS_WIDTH * self.surroundings
