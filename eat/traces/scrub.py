"""Removing secrets from what leaves the machine.

A run never stores the credentials that it was given. Agents can still print others, found in a task's files.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eat.redact import SHORTEST_SECRET, TOKEN

REDACTED = "[redacted]"
SECRET_WORDS = ("key", "token", "secret", "password", "passwd", "credential")
SECRET_NAME = r"(?:(?:api|access|private|secret|auth)[_-]?key|token|secret|passw(?:or)?d|credentials?)"
SECRET_KEY = re.compile(rf"[\w-]*{SECRET_NAME}", re.I)
# Each pattern comes with text that a match must hold, since looking for that is many times faster.
KNOWN_SHAPES = [
    ("eat-token-", TOKEN.decode()),
    ("sk-", r"(?<![A-Za-z0-9])sk-[A-Za-z0-9_-]{20,}"),
    ("hf_", r"hf_[A-Za-z0-9]{30,}"),
    ("gh", r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("github_pat_", r"github_pat_\w{30,}"),
    ("glpat-", r"glpat-[\w-]{20,}"),
    ("IA", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("AIza", r"AIza[\w-]{35}"),
    ("ya29.", r"ya29\.[\w.-]{20,}"),
    ("xox", r"xox[abeprs]-[\w-]{10,}"),
    ("pypi-", r"pypi-AgE[\w-]{30,}"),
    ("npm_", r"npm_[A-Za-z0-9]{36}"),
    ("eyJ", r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
]
SHAPES = [(mark, re.compile(pattern)) for mark, pattern in KNOWN_SHAPES]
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{0,40}-----|\Z)"
)
OPAQUE = r"(?=[\w+/.~=-]{0,200}[0-9])[\w+/.~=-]{12,}+(?![(\[])"
"""Long, with a digit, and no call or index: so `token = next_token_id` stays."""
LABELLED = [
    (("bearer ", "basic "), re.compile(rf"((?:bearer|authorization: basic) ){OPAQUE}", re.I)),
    (SECRET_WORDS, re.compile(rf"({SECRET_NAME}\\?[\"']?(?: ?[=:] ?| )\\?[\"']?){OPAQUE}", re.I)),
]
IN_URL = re.compile(r"(://[^\s/:@]{0,100}:)[^\s/@]{1,500}(?=@)")
PASSWORD = re.compile(r"(PASSW(?:OR)?D=[\"']?|(?i:passw(?:or)?d)[\"']? ?[=:] ?[\"'])[^\s\"'$]{4,}")
# Whatever SHAPES and LABELLED find holds at least 12 such characters in a row, which prose seldom does.
IN_WORD = bytes(ord("w") if byte > 127 or re.match(r"[\w+/.~=-]", chr(byte)) else 0 for byte in range(256))
LONG_WORD = b"w" * 12
SHORT, MOST_KNOWN = 200, 1 << 16
NO_TEXT = {int, float, bool, type(None)}


class Scrubber:
    def __init__(self, passed: Iterable[str] = ()) -> None:
        """`passed` names the variables that runs gave to their sandboxes with --env."""
        names = {*passed, *(name for name in os.environ if any(word in name.lower() for word in SECRET_WORDS))}
        values = {os.environ.get(name, "").strip() for name in names}
        self._values = sorted((value for value in values if len(value) >= SHORTEST_SECRET), key=len, reverse=True)
        self._home = str(Path.home())
        self._in_home = re.compile(rf"{(home := re.escape(self._home))}(?<![\w.]{home})(?![\w-])")
        self._harmless: set[str] = set()
        """Short texts that held nothing. Names and ids come up in every row."""
        self._plain_keys: set[str] = set()
        """Those of them that name no secret."""
        self.count = 0

    def text(self, text: str) -> str:
        if text in self._harmless:
            return text
        clean = self._clean(text)
        if clean != text:
            self.count += clean.count(REDACTED) - text.count(REDACTED)
        elif len(text) < SHORT:
            if len(self._harmless) > MOST_KNOWN:
                self._harmless.clear()
                self._plain_keys.clear()
            self._harmless.add(text)
        return clean

    def __call__(self, value: Any) -> Any:
        """Every string in a JSON value. One under a key such as `api_key` is read with its key."""
        if isinstance(value, dict):
            if not self._plain_keys.issuperset(value):
                return dict(self._entry(key, item) for key, item in value.items())
            clean: Any = value.copy()
            items: Iterable[tuple[Any, Any]] = value.items()
        elif isinstance(value, list | tuple):
            clean, items = list(value), enumerate(value)
        else:
            return self.text(value) if isinstance(value, str) else value
        # A run has millions of values, and a call for each would take most of an export's time.
        for key, item in items:
            if (kind := type(item)) is str:
                if item not in self._harmless:
                    clean[key] = self.text(item)
            elif kind not in NO_TEXT:
                clean[key] = self(item)
        return clean

    def _entry(self, key: str, item: Any) -> tuple[str, Any]:
        clean, is_secret = self.text(key), SECRET_KEY.fullmatch(key[-20:])
        if key in self._harmless and not is_secret:
            self._plain_keys.add(key)
        if is_secret and isinstance(item, str):
            return clean, self.text(f'{key[-20:]}="{item}').partition('="')[2]
        return clean, self(item)

    def _clean(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, REDACTED)
        if "PRIVATE KEY" in text:
            text = PRIVATE_KEY.sub(REDACTED, text)
        if "@" in text:
            text = IN_URL.sub(rf"\1{REDACTED}", text)
        lowered = text.lower()
        if LONG_WORD in text.encode(errors="replace").translate(IN_WORD):
            for mark, shape in SHAPES:
                text = shape.sub(REDACTED, text) if mark in text else text
            for marks, pattern in LABELLED:
                text = pattern.sub(rf"\1{REDACTED}", text) if any(map(lowered.__contains__, marks)) else text
        if "passw" in lowered:
            text = PASSWORD.sub(rf"\1{REDACTED}", text)
        if len(self._home) > 1 and self._home in text:
            return self._in_home.sub("~", text)
        return text
