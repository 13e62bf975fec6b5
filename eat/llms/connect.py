"""The role's model, and what the run has to tell it."""

import os
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import msgspec

from eat.gateway.providers import needs_responses
from eat.llms.model import Model, ModelError, ModelSettings

SETTINGS, WARNING = "EAT_MODEL_SETTINGS", "EAT_WARNING"
CLASSES = {"anthropic": "claude:Claude", "openai": "compatible:Compatible"}
"""Each SDK takes a second or two to import."""


def connect() -> Model:
    """With the role's temperature and `model_kwargs`.

    connect().call("Name a prime.")
    """
    if SETTINGS not in os.environ:
        raise ModelError("This agent needs a model. Give --model, or `model` in its role.")
    settings = msgspec.json.decode(os.environ[SETTINGS], type=ModelSettings)
    if settings.provider not in CLASSES:
        raise ModelError(f"This agent can't use {settings.name}. Give it a Claude model, or one as openai/NAME.")
    is_newer_gpt = settings.provider == "openai" and needs_responses(settings.name)
    kind = "responses:Responses" if is_newer_gpt else CLASSES[settings.provider]
    model: Model = resolve_name(f"eat.llms.{kind}")(settings)
    return model


def take_warning() -> str:
    """That the role's dollars or minutes are nearly gone. It is given once."""
    with suppress(KeyError, OSError):
        if text := Path(os.environ[WARNING]).read_text():
            del os.environ[WARNING]
        return text
    return ""
