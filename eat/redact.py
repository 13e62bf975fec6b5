"""Keeping keys and tokens out of everything that a run stores."""

import json
import os
import re
import secrets
from collections.abc import Iterable

TOKEN = rb"eat-token-[0-9a-f]{32}"
SHORTEST_SECRET = 8  # A shorter value is a placeholder, and would match ordinary text.


def new_token() -> str:
    return f"eat-token-{secrets.token_hex(16)}"


def names_a_secret(variable: str) -> bool:
    return bool(re.search("KEY|TOKEN|SECRET|PASSWORD", variable.upper()))


class Redactor:
    """Replaces the given credentials, and any role's token."""

    def __init__(self, credentials: Iterable[str] = ()) -> None:
        values = [value for value in credentials if len(value) >= SHORTEST_SECRET]
        in_json = (json.dumps(value, ensure_ascii=False)[1:-1] for value in values)
        # Longest first: one that is part of another would otherwise leave the other's rest readable.
        self._values = sorted(map(os.fsencode, dict.fromkeys([*in_json, *values])), key=len, reverse=True)

    def __call__(self, data: bytes) -> bytes:
        for value in self._values:
            data = data.replace(value, b"[redacted]")
        return re.sub(TOKEN, b"[redacted]", data)

    def text(self, text: str) -> str:
        return self(text.encode(errors="replace")).decode()
