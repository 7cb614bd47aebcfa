"""The `[mixtures]` table of a recipe."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from amr_cli.support.settings import Settings


class MixtureSettings(Settings):
    hours: PositiveFloat = 2.0
    validation_hours: PositiveFloat = 0.5
    seconds: float = Field(60.0, ge=5, le=3600)
    """The length of a recording. A few are much shorter."""
    held_out: float = Field(0.12, gt=0, lt=1)
    """The share of each sound's groups that only validation hears."""
    sounds_per_minute: tuple[PositiveFloat, PositiveFloat] = (2.0, 8.0)
    level_db: tuple[float, float] = (2.0, 22.0)
    """How far events are above the background."""
    packed: float = Field(0.0, ge=0, le=1)
    """The share of training recordings that are short takes end to end instead."""
    scenes: float = Field(0.0, ge=0, le=1)
    """The share of the other recordings that are short, busy scenes, which sentences describe."""
    overlaid: float = Field(0.5, ge=0, le=1)
    """The share of those whose scenes lie apart, over one unbroken background."""
    real: float = Field(0.0, ge=0, le=1)
    """The share of those whose scenes are cut from --unlabelled audio, as its teacher hears it."""
    augment: bool = True
    """Vary speed, colour and room."""
    babble: str | None = None
    """A sound to make by layering clips of `babble_from`."""
    babble_from: str = "speech"
    hum: str | None = None
    """A sound to make from mains tones."""
    seed: NonNegativeInt = 0
