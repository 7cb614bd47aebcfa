"""A tagger's part in each phrase's log-odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from amr_cli.encoders.taggers.interface import Tagger
from amr_cli.query.meaning import Interpreter, Meaning
from amr_cli.query.tree import Blend


@dataclass(frozen=True)
class Blender:
    interpreter: Interpreter
    tagger: Tagger
    alone: bool = False
    """The tagger alone decides what is heard, and the network only finds the edges."""

    def __call__(self, meaning: Meaning) -> Blend | None:
        manifest, phrase, sound = self.interpreter.manifest, meaning.phrase, meaning.sound
        settings, tags = manifest.tagging, self._tags.get(sound, ())
        # A class that is asked for by its label may be narrower than the sound that it is part of.
        if (label := self._by_name.get(phrase.casefold())) and not (
            tags and phrase.casefold() == sound
        ):
            tags, sound = (label,), sound if label in tags else ""
        read = self.tagger.reader_for(phrase, tags)
        if read is None:
            return None
        share = settings.share if sound in manifest.sounds and not self.alone else 1.0
        bias = settings.bias + settings.gain * settings.offsets.get(sound, 0.0) * bool(tags)
        name = sound if sound and tags else phrase
        return Blend(self.tagger.stream, read, share, settings.gain, bias, name)

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {label.casefold(): label for label in self.tagger.labels}

    @cached_property
    def _tags(self) -> Mapping[str, Sequence[str]]:
        """Each sound's classes: those that taught the model, or else those worded like it."""
        labels, taught = set(self.tagger.labels), self.interpreter.manifest.tagging.tags
        tags = {sound: [tag for tag in own if tag in labels] for sound, own in taught.items()}
        if len({tag for own in tags.values() for tag in own}) < len(labels) / 2:
            for label in self.tagger.labels:
                if sound := self.interpreter.meaning(label.replace("_", " ")).sound:
                    tags.setdefault(sound, []).append(label)
        return tags
