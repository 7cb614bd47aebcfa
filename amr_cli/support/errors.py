"""The exceptions that callers are meant to catch."""

from pydantic import ValidationError


class AmrError(Exception):
    """A fault that the user can mend. The message is one line: what, why, and what to do."""


class BadAudio(AmrError):
    """A fault in one recording, which need not stop a search of others."""


def explain(error: ValidationError) -> str:
    """The first complaint of a failed validation, as `field: reason`."""
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    reason = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        reason = "there is no such setting"
    return f"{field}: {reason}" if field else reason
