"""The exceptions that callers are meant to catch, and helpers for messages."""

import logging

log = logging.getLogger(__name__)


class AmrError(Exception):
    """A fault that the user can mend. The message is one line: what, why, and what to do."""


class BadAudio(AmrError):
    """A fault in one recording, which need not stop a search of others."""


def first_line(error: Exception) -> str:
    """Another library's error, as a clause of one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def counted(count: int, noun: str) -> str:
    """For messages: "1 file", "2 files"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def warn_about(file: object, warning: str) -> None:
    """The command line gives a warning once for all the files that have it."""
    log.warning("%s: %s", file, warning, extra={"about_file": str(file)})
