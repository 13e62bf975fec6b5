"""The model services that the gateway can pay, and which of them a model's name means."""

import re
from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    """As in `openai/NAME`."""
    key_variable: str
    url_variable: str
    url: str
    own_models: str
    """A pattern for the names that need no prefix."""
    default_model: str
    key_header: tuple[str, str]
    """Its name, and what comes before the key."""
    headers: tuple[str, ...]
    """How the names of the headers that are passed on begin. None of them can change a price."""
    default_headers: tuple[tuple[str, str], ...] = ()
    url_path: str = ""
    """The part of every path that its clients expect in the base URL."""


ANTHROPIC = Provider(
    name="anthropic",
    key_variable="ANTHROPIC_API_KEY",
    url_variable="ANTHROPIC_BASE_URL",
    url="https://api.anthropic.com",
    own_models="claude-",
    default_model="sonnet",
    key_header=("x-api-key", ""),
    headers=("anthropic-", "x-app", "x-claude-code-"),
    default_headers=(("anthropic-version", "2023-06-01"),),
)
OPENAI = Provider(
    name="openai",
    key_variable="OPENAI_API_KEY",
    url_variable="OPENAI_BASE_URL",
    url="https://api.openai.com/v1",
    own_models=r"gpt-(?!oss)|o\d|codex-|chatgpt-",
    default_model="gpt-6.2-sol",
    key_header=("authorization", "Bearer "),
    headers=("openai-beta", "originator", "session-id", "thread-id", "x-openai-internal-codex-responses-lite"),
    url_path="/v1",
)
GEMINI = Provider(
    name="gemini",
    key_variable="GEMINI_API_KEY",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    url="https://generativelanguage.googleapis.com",
    own_models="gemini-",
    default_model="gemini-4-hydrogen",
    key_header=("x-goog-api-key", ""),
    headers=("x-goog-api-client",),
)
PROVIDERS = (ANTHROPIC, OPENAI, GEMINI)
KEY_VARIABLES = (*(provider.key_variable for provider in PROVIDERS), "ANTHROPIC_AUTH_TOKEN")
"""With one of these a worker could spend outside the budget."""


def locate(model: str) -> tuple[Provider, str]:
    """Who serves a model, and by what name. Any other name is taken for a model at ANTHROPIC_BASE_URL."""
    prefix, slash, rest = model.partition("/")
    for provider in PROVIDERS:
        if slash and prefix.lower() == provider.name:
            return provider, rest
    return next((provider for provider in PROVIDERS if re.match(provider.own_models, model)), ANTHROPIC), model


def provider_of(model: str | None) -> Provider:
    return locate(model or "")[0]


def is_openais(name: str) -> bool:
    """Whether a model that is called in OpenAI's formats is OpenAI's own, by the name that its service knows."""
    return bool(re.match(OPENAI.own_models, name))


def needs_responses(name: str) -> bool:
    """Whether Chat Completions refuses this model's tools unless its reasoning is off, which some don't allow."""
    return bool(re.match(r"gpt-(5\.[4-9]|[6-9])", name))
