"""The plans of training runs, and the sounds that their checkpoints have rows for."""

from pathlib import Path

from amr_cli.migrations.models import Table, supply, upgrade_encoders
from amr_cli.support.files import read_text, write_text

AUDIOSET = "audioset.toml"
CONVERSATION = """\
["conversation"]
tags = ["Conversation"]
parents = ["speech"]
labels = ["speech"]
similar = ["crowd talking"]
captions = [
    "two people talk", "people have a conversation", "a chat between two people", "a discussion",
    "people talk back and forth", "friends catching up", "two people conversing", "an interview",
    "speakers take turns", "someone replies to another person", "a couple chatting",
    "an exchange of words", "people talking to each other", "a two-way talk",
    "two voices in dialogue", "they discuss something", "people converse", "a one-to-one chat",
]

"""


def upgrade_run(plan: Table, bundled: Path, vocabularies: Path) -> None:
    """`vocabularies` is where the run keeps its copies of the `bundled` ones."""
    if plan["format_version"] < 3:
        _to_format_3(plan, bundled, vocabularies)
    # Today's code describes the same data differently, so these digests cannot be checked.
    plan.pop("data")
    plan.pop("teacher", None)
    plan["format_version"] = 4


def _to_format_3(plan: Table, bundled: Path, vocabularies: Path) -> None:
    if plan.get("teacher") and not (vocabularies / AUDIOSET).exists():
        write_text(vocabularies / AUDIOSET, _with_conversation(read_text(bundled / AUDIOSET)))
    recipe = plan["recipe"]
    if plan["format_version"] < 2:
        supply(plan, recipe_name=None)
        supply(recipe["network"], sentences=False, gains=False)
        supply(recipe["mixtures"], scenes=0.0, hum=None)
        supply(recipe["loss"], vector_noise=0.0)
        supply(recipe["schedule"], silence=0.85)
        # Without a lexicon it had no effect.
        recipe["network"]["clauses"] &= recipe["network"]["lexicon"]
    supply(recipe["network"], surroundings=False)
    supply(recipe["mixtures"], overlaid=0.0)
    supply(recipe.setdefault("teacher", {}), soundfont=None, blended=0.0)
    upgrade_encoders(recipe["encoders"])


def _with_conversation(audioset: str) -> str:
    """In format 2 it was a sound apart from speech. Its place decides the order of the rows."""
    following = '["baby babbling"]\ntags'
    return audioset.replace(', "Conversation"]', "]").replace(following, CONVERSATION + following)
