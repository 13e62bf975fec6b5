"""The wire formats that the gateway meters, and the paths that they are sent to."""

import re
from typing import NamedTuple

from eat.gateway.formats import chat, gemini, messages, responses
from eat.gateway.providers import ANTHROPIC, GEMINI, OPENAI, Provider
from eat.gateway.request import Request

MODEL = r"/v1(beta)?/models/(?P<model>\w[\w.-]*)"


class Route(NamedTuple):
    provider: Provider
    path: str
    """A pattern."""
    request: type[Request]
    is_free: bool = False
    """As counting tokens is."""


ROUTES = (
    Route(ANTHROPIC, "/v1/messages", messages.MessagesRequest),
    Route(ANTHROPIC, "/v1/messages/count_tokens", messages.MessagesCount, is_free=True),
    Route(OPENAI, "/v1/chat/completions", chat.ChatRequest),
    Route(OPENAI, "/v1/responses", responses.ResponsesRequest),
    Route(GEMINI, MODEL + ":(generateContent|streamGenerateContent)", gemini.GeminiRequest),
    Route(GEMINI, MODEL + ":countTokens", gemini.GeminiCount, is_free=True),
)


def find_route(path: str) -> tuple[Route, str] | None:
    """With the model that the path names, if any."""
    for route in ROUTES:
        if match := re.fullmatch(route.path, path, re.ASCII):
            return route, match.groupdict().get("model", "")
    return None
