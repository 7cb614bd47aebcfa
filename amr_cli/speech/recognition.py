"""Whisper on one batch of utterances, with its words held to the times of those utterances."""

import logging
import zlib
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens, merge_punctuations

from amr_cli.encoders.transcript import SPEECH_RATE, Transcript
from amr_cli.speech.utterances import Utterance
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores

ENGLISH_PRIOR = 3
"""A few noisy words are easily taken for a rare language, so English's chance is multiplied."""
NO_SPEECH_CHANCE, LEAST_LOG_PROBABILITY = 0.6, -1.0
"""Whisper's authors' limits. Past both, what it wrote is taken to be invented."""
LOOP_COMPRESSION = 2.4
"""Text that compresses by more than this may be a loop."""
TOKENS_PER_SECOND, SPARE_TOKENS, MOST_TOKENS = 12, 16, 448
SHORTEST_WORD_SECONDS = 0.02
BREATH_SECONDS = 0.5
"""A shorter utterance with no words is more likely a breath or a laugh."""
LEAST_BYTES_PER_SECOND = 10
"""Of UTF-8, in which ordinary speech makes about 15 or more in any script."""
SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")
OPENING_MARKS, CLOSING_MARKS = (
    "\"'\u201c\u00bf([{-",
    "\"'.,!?:\u3002\uff0c\uff01\uff1f\u201d)]}\u3001",
)


class Recogniser:
    """Each core may call it at once."""

    def __init__(self, folder: Path, language: str | None) -> None:
        logging.getLogger("faster_whisper").setLevel(logging.ERROR)
        self._whisper = WhisperModel(
            str(folder), "cpu", compute_type="int8", cpu_threads=1, num_workers=cores()
        )
        known = self._whisper.supported_languages
        if language and language not in known:
            raise AmrError(
                f"--language {language}: this speech model takes {', '.join(sorted(known))}"
            )
        self._language = language or (known[0] if len(known) == 1 else None)

    def transcribe(self, utterances: Sequence[Utterance]) -> Transcript:
        """Up to 30 s of them. They are heard end to end, since Whisper costs the same for less."""
        found = self._words(utterances)
        if len(utterances) == 1 or (found and not any(own.words for own in found)):
            return Transcript.joined(found)
        again = _unreliable(utterances, found) if found else [True]
        if all(again):
            half = len(utterances) // 2
            return Transcript.joined(map(self.transcribe, (utterances[:half], utterances[half:])))
        if not any(again):
            return Transcript.joined(found)
        kept = (own for own, retried in zip(found, again, strict=True) if not retried)
        both = Transcript.joined([*kept, self.transcribe(list(compress(utterances, again)))])
        order = np.argsort(both.values[:, 0], kind="stable")
        return Transcript(tuple(both.words[row] for row in order), both.values[order])

    def _words(self, utterances: Sequence[Utterance]) -> list[Transcript]:
        """Those of each utterance, or an empty list if the decoder went round in a loop."""
        whisper, samples = self._whisper, np.concatenate([u.samples for u in utterances])
        features = whisper.feature_extractor(samples)[:, :-1]
        encoded = whisper.encode(pad_or_trim(features))
        multilingual, language = whisper.model.is_multilingual, self._language_of(encoded)
        tokenizer = Tokenizer(whisper.hf_tokenizer, multilingual, "transcribe", language)
        budget = SPARE_TOKENS + round(TOKENS_PER_SECOND * len(samples) / SPEECH_RATE)
        (result,) = whisper.model.generate(
            encoded,
            [tokenizer.sot_sequence],  # It skips less when it has to write times too.
            beam_size=1,
            max_length=min(2 * budget, MOST_TOKENS),  # It generates at most half of this.
            return_scores=True,
            return_no_speech_prob=True,
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
        )
        tokens = [token for token in result.sequences_ids[0] if token < tokenizer.eot]
        text = tokenizer.decode(tokens).encode()
        ran_on = len(result.sequences_ids[0]) >= min(budget, MOST_TOKENS // 2) - 1
        if ran_on and (
            len(utterances) > 1 or len(text) > LOOP_COMPRESSION * len(zlib.compress(text))
        ):
            return []
        unsure = result.scores[0] < LEAST_LOG_PROBABILITY
        if not tokens or (unsure and result.no_speech_prob > NO_SPEECH_CHANCE):
            return [Transcript()] * len(utterances)
        (words,) = whisper.find_alignment(tokenizer, [tokens], encoded, [features.shape[1]])
        merge_punctuations(words, OPENING_MARKS, CLOSING_MARKS)
        return _placed([word for word in words if word["word"]], utterances)

    def _language_of(self, encoded: object) -> str:
        if self._language:
            return self._language
        chances: dict[str, float] = dict(self._whisper.model.detect_language(encoded)[0])
        chances["<|en|>"] *= ENGLISH_PRIOR
        return max(chances, key=chances.__getitem__).strip("<|>")


def _unreliable(utterances: Sequence[Utterance], found: Sequence[Transcript]) -> list[bool]:
    """Which utterances need another try.

    Whisper skips what repeats, and sometimes stops early. That leaves an utterance with no words,
    or spreads one sentence thinly over several.
    """
    sentences: list[list[bool]] = []
    runs_on = False
    for utterance, own in zip(utterances, found, strict=True):
        seconds, text = utterance.speech[1] - utterance.speech[0], "".join(own.words)
        thin = seconds > BREATH_SECONDS and len(text.encode()) < LEAST_BYTES_PER_SECOND * seconds
        if not runs_on:
            sentences.append([])
        sentences[-1].append(thin)
        runs_on = not text.endswith(SENTENCE_ENDS) if text else runs_on
    return [any(thin) for thin in sentences for _ in thin]


def _placed(words: Sequence[dict[str, Any]], utterances: Sequence[Utterance]) -> list[Transcript]:
    """Gives each word to the utterance that it overlaps most, and trims it to the speech there."""
    offsets = np.cumsum([0, *(u.seconds for u in utterances[:-1])]) - [u.start for u in utterances]
    speech = np.array([u.speech for u in utterances])
    times = np.array([(word["start"], word["end"]) for word in words]).reshape(-1, 2)
    heard = speech + offsets[:, None]
    overlaps = np.minimum(times[:, 1:], heard[:, 1]) - np.maximum(times[:, :1], heard[:, 0])
    owners = np.maximum.accumulate(overlaps.argmax(1))
    transcripts = []
    for number, (start, end) in enumerate(speech):
        rows = np.flatnonzero(owners == number).tolist()
        own = times[rows] - offsets[number]
        starts = own[:, 0].clip(start, end - SHORTEST_WORD_SECONDS)
        ends = own[:, 1].clip(starts + SHORTEST_WORD_SECONDS, end)
        values = np.column_stack([starts, ends, [words[row]["probability"] for row in rows]])
        transcripts.append(Transcript(tuple(words[row]["word"] for row in rows), values))
    return transcripts
