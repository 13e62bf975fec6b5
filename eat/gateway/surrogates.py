"""Reading JSON that JavaScript wrote. An agent that shortens some output can leave half an emoji in it."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")
SURROGATES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
"""An escaped backslash, a whole pair, or a half by itself."""


def decode_mended(decode: Callable[[bytes], T], text: bytes) -> T:
    """msgspec refuses a half, so each becomes the replacement character."""
    try:
        return decode(text)
    except msgspec.DecodeError:
        return decode(SURROGATES.sub(lambda match: rb"\ufffd" if match[1] else match[0], text))
