"""Whisper on one batch of utterances, with its words held to the times of those utterances."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import compress, groupby, pairwise
from pathlib import Path

import numpy as np
from ctranslate2 import StorageView
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens, merge_punctuations

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.timing import placed
from amr_cli.speech.utterances import Utterance
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores

ENGLISH_PRIOR = 3
"""A few noisy words are easily taken for a rare language, so English's chance is multiplied."""
NO_SPEECH_CHANCE, LEAST_LOG_PROBABILITY = 0.6, -1.0
"""Whisper's authors' limits. Past both, what it wrote is taken to be invented."""
TOKENS_PER_SECOND, OTHER_TOKENS_PER_SECOND = 12, 30
"""In English, and in other languages, some of which take several tokens a letter."""
SPARE_TOKENS, MOST_TOKENS = 16, 448
SHORTEST_HALF_SECONDS = 3
STATES_PER_SECOND, PADDING_STATES = 50, 100
OTHER_LANGUAGE_SECONDS, OTHER_LANGUAGE_CHANCE = 1.2, 0.6
"""A batch has a further language if an utterance is this long, and this surely in that one."""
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
        known, tokenizer = self._whisper.supported_languages, self._whisper.hf_tokenizer
        if len(known) > 1:  # The list is that of the newest Whisper.
            known = [code for code in known if tokenizer.token_to_id(f"<|{code}|>") is not None]
        if language and language not in known:
            raise AmrError(
                f"--language {language}: this speech model takes {', '.join(sorted(known))}"
            )
        self._language = language or (known[0] if len(known) == 1 else None)

    def transcribe(
        self, utterances: Sequence[Utterance], language: str | None = None
    ) -> Transcript:
        """Up to 30 s of them. They are heard end to end, since Whisper costs the same for less."""
        samples = np.concatenate([utterance.samples for utterance in utterances])
        features = self._whisper.feature_extractor(samples)[:, :-1]
        encoded = self._whisper.encode(pad_or_trim(features))
        if not (language := language or self._language):
            languages = self._languages(encoded, utterances)
            # Whisper would translate what is in another language than the batch.
            if len(set(languages)) > 1:
                runs = groupby(zip(utterances, languages, strict=True), key=lambda pair: pair[1])
                return Transcript.joined(
                    self.transcribe([utterance for utterance, _ in run], own) for own, run in runs
                )
            language = languages[0]
        retry = partial(self.transcribe, language=language)
        found = self._words(utterances, encoded, features.shape[1], language)
        if found and (len(utterances) == 1 or not any(own.words for own in found)):
            return Transcript.joined(found)
        if len(utterances) == 1:
            is_long = utterances[0].seconds >= 2 * SHORTEST_HALF_SECONDS
            halves = utterances[0].halves() if is_long else ()
            return Transcript.joined(retry([half]) for half in halves)
        again = _unreliable(utterances, found) if found else [True]
        if all(again):
            half = len(utterances) // 2
            return Transcript.joined(map(retry, (utterances[:half], utterances[half:])))
        if not any(again):
            return Transcript.joined(found)
        kept = (own for own, retried in zip(found, again, strict=True) if not retried)
        both = Transcript.joined([*kept, retry(list(compress(utterances, again)))])
        order = np.argsort(both.values[:, 0], kind="stable")
        return Transcript(tuple(both.words[row] for row in order), both.values[order])

    def _words(
        self, utterances: Sequence[Utterance], encoded: StorageView, frames: int, language: str
    ) -> list[Transcript]:
        """Those of each utterance. An empty list means a loop, or more words than fit."""
        whisper, multilingual = self._whisper, self._whisper.model.is_multilingual
        tokenizer = Tokenizer(whisper.hf_tokenizer, multilingual, "transcribe", language)
        rate = TOKENS_PER_SECOND if language == "en" else OTHER_TOKENS_PER_SECOND
        budget = SPARE_TOKENS + round(rate * sum(utterance.seconds for utterance in utterances))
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
        if len(result.sequences_ids[0]) >= min(budget, MOST_TOKENS // 2) - 1:
            return []
        unsure = result.scores[0] < LEAST_LOG_PROBABILITY
        if not tokens or (unsure and result.no_speech_prob > NO_SPEECH_CHANCE):
            return [Transcript()] * len(utterances)
        (words,) = whisper.find_alignment(tokenizer, [tokens], encoded, [frames])
        merge_punctuations(words, OPENING_MARKS, CLOSING_MARKS)
        return placed([word for word in words if word["word"]], utterances)

    def _languages(self, encoded: StorageView, utterances: Sequence[Utterance]) -> list[str]:
        """Each utterance's, from its own part of the encoder's states, which costs little."""
        usual = _likeliest(self._chances(encoded))
        if len(utterances) == 1:
            return [usual]
        states, judged = np.asarray(encoded), {}
        edges = np.cumsum([0, *(round(STATES_PER_SECOND * own.seconds) for own in utterances)])
        for number, (first, end) in enumerate(pairwise(edges)):
            if utterances[number].seconds >= OTHER_LANGUAGE_SECONDS:
                # The decoder expects speech to be followed by padding.
                own = np.concatenate([states[:, first:end], states[:, -PADDING_STATES:]], axis=1)
                judged[number] = self._chances(StorageView.from_array(own))
        # A few seconds alone may sound like any language, so one utterance must vouch for it.
        spoken = {usual}.union(
            _likeliest(own) for own in judged.values() if max(own.values()) >= OTHER_LANGUAGE_CHANCE
        )
        nearest = (
            min(judged, key=lambda other: abs(other - number), default=None)
            for number in range(len(utterances))
        )
        return [
            usual if n is None else max(sorted(spoken), key=judged[n].__getitem__) for n in nearest
        ]

    def _chances(self, encoded: StorageView) -> dict[str, float]:
        chances = {
            token.strip("<|>"): p for token, p in self._whisper.model.detect_language(encoded)[0]
        }
        chances["en"] *= ENGLISH_PRIOR
        total = sum(chances.values())
        return {code: chance / total for code, chance in chances.items()}


def _likeliest(chances: dict[str, float]) -> str:
    return max(chances, key=chances.__getitem__)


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
