"""The result of one check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from wdc.tracking.redact import redact_message


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "skipped", "warning", "failed"]
    detail: str
    advice: str | None = None
    """What to change."""


def tried(check: str, attempt: Callable[[], str | Finding], advice: str) -> Finding:
    """The finding of an attempt, which says what it saw or raises. No failure keeps the other checks from running."""
    try:
        result = attempt()
    except Exception as error:
        reason = next(filter(None, str(error).strip().splitlines()), type(error).__name__)
        return Finding(check, "failed", redact_message(reason), advice)
    return result if isinstance(result, Finding) else Finding(check, "ok", result)
