"""Keep credentials out of everything that is recorded or printed."""

import os
import re

_MASK = "***"
# A password may hold `/` or `@`, as cloud keys do. No pattern crosses a double quote, so JSON stays valid.
_USER = re.compile(r'(?<=://)(?:[^\s"/:@]*:[^\s"]*|[^\s"/]+)(?=@)')
_QUERY = re.compile(r'([?&;][\w.-]*(?:key|secret|token|pass|pwd|sig|credential)[\w.-]*=)[^\s"\\&;]+', re.IGNORECASE)
_SECRET_VARIABLE = re.compile("SECRET|TOKEN|PASSWORD|_KEY")
_SHORTEST_SECRET = 8  # shorter values, such as `true`, are switches and would mask ordinary words


def redact(text: str) -> str:
    """`text` with the credentials in its URIs masked."""
    return _QUERY.sub(rf"\1{_MASK}", _USER.sub(_MASK, text))


def redact_message(text: str) -> str:
    """An error's text without credentials. Libraries may quote the ones that they read from the environment."""
    for name, value in dict(os.environ).items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, _MASK)
    return redact(text)
