"""Which way the user pays, read from the environment, and what each way guarantees."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from eat.errors import BadInput
from eat.gateway.providers import ANTHROPIC, KEY_VARIABLES, OPENAI, PROVIDERS, Provider
from eat.redact import names_a_secret

SECRET_VARIABLES = (
    *(*KEY_VARIABLES, "CLAUDE_CODE_OAUTH_TOKEN", "CURSOR_API_KEY"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)
NO_KEY = (
    "No key: set ANTHROPIC_API_KEY (or CLAUDE_CODE_OAUTH_TOKEN, or Claude Code's variables for Bedrock or Vertex). "
    "With --offline no model is used."
)
READABLE = (
    "The budget is not hard: spend is metered from Claude Code's own reports, with one worst-case call held back for "
    "each worker. Workers can read the credential, and calls that they make with it themselves are not counted."
)
VERTEX_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
GUARANTEES = {
    "api-key": "The budget is hard: every call passes the gateway, and no worker can read the key.",
    "subscription": f"{READABLE} A subscription's dollars are notional: they are API list prices, not a bill.",
    "bedrock": READABLE,
    "vertex": READABLE,
}


@dataclass(frozen=True)
class Key:
    """Only the gateway holds it."""

    url: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Login:
    """A way to pay for Claude that only Claude Code can use, and that its sandbox must therefore hold."""

    kind: str
    base_url: str
    url_variable: str
    env: dict[str, str] = field(repr=False)
    hosts: tuple[str, ...] = ()
    """Needed besides the one in `base_url`."""
    files: dict[str, str] = field(default_factory=dict)
    """Credential files, by the variable that names each."""


@dataclass(frozen=True)
class Payment:
    keys: dict[Provider, Key] = field(default_factory=dict)
    login: Login | None = None

    @property
    def kind(self) -> str:
        return self.login.kind if self.login else "api-key"

    @property
    def hard_budget(self) -> bool:
        return self.login is None

    def covers(self, provider: Provider) -> bool:
        return provider in self.keys or (provider is ANTHROPIC and self.login is not None)

    def host(self, provider: Provider) -> str:
        return (urlsplit(self.keys[provider].url).hostname or "") if provider in self.keys else ""

    def is_regional(self, provider: Provider) -> bool:
        """Whether a surcharge applies that the price list leaves out."""
        if provider is ANTHROPIC and self.login:
            return self.login.env.get("CLOUD_ML_REGION", "global") != "global"
        return provider is OPENAI and bool(re.fullmatch(r"(?!mtls\.).+\.api\.openai\.com", self.host(OPENAI)))


def find_payment(environ: Mapping[str, str], providers: Iterable[Provider] = PROVIDERS) -> Payment | None:
    """Only the variables of `providers` are read."""
    env = {name: value.strip() for name, value in environ.items() if value.strip()}
    keys, login = {}, None
    for provider in providers:
        if provider is ANTHROPIC and (login := _find_login(env)):
            continue
        if provider.key_variable in env:
            keys[provider] = Key(_url(env, provider.url_variable, provider.url), _secret(env, provider.key_variable))
    if OPENAI in keys and "@" in urlsplit(keys[OPENAI].url).netloc:
        raise BadInput(f"{OPENAI.url_variable} holds a login, which would take the place of the key. Leave it out.")
    return Payment(keys, login) if keys or login else None


def _url(env: dict[str, str], variable: str, default: str) -> str:
    value = env.get(variable, default)
    with suppress(ValueError):
        if (parts := urlsplit(value)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return value
    raise BadInput(f"{variable} is not a URL. Give one such as {default}, or unset it.")


def _secret(env: dict[str, str], name: str) -> str:
    if not (env[name].isascii() and env[name].isprintable()):
        raise BadInput(f"{name} holds a line break or another character that no key has. Copy it again.")
    return env[name]


def _find_login(env: dict[str, str]) -> Login | None:
    """In Claude Code's own order of precedence."""

    def chosen(name: str) -> bool:
        return env.get(name, "0").lower() not in ("0", "false", "no")

    def only(*names: str) -> dict[str, str]:
        return {name: env[name] for name in names if name in env}

    if chosen("CLAUDE_CODE_USE_BEDROCK"):
        keys = only("AWS_BEARER_TOKEN_BEDROCK") or only(
            "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
        )
        if not keys and not chosen("CLAUDE_CODE_SKIP_BEDROCK_AUTH"):
            raise BadInput(
                "Bedrock needs AWS_BEARER_TOKEN_BEDROCK or AWS keys in the environment: sandboxes can't see ~/.aws. "
                'Set them with: eval "$(aws configure export-credentials --format env)"'
            )
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        variable = "ANTHROPIC_BEDROCK_BASE_URL"
        passed = keys | only("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH") | {"AWS_REGION": region}
        base = _url(env, variable, f"https://bedrock-runtime.{region}.amazonaws.com")
        return Login("bedrock", base, variable, passed, (f"bedrock.{region}.amazonaws.com",))
    if chosen("CLAUDE_CODE_USE_VERTEX"):
        default = Path.home() / ".config/gcloud/application_default_credentials.json"
        file = Path(env.get("GOOGLE_APPLICATION_CREDENTIALS", default)).absolute()
        if not file.is_file() and not chosen("CLAUDE_CODE_SKIP_VERTEX_AUTH"):
            raise BadInput(f"Vertex needs {file}. Create it with: gcloud auth application-default login")
        region = env.get("CLOUD_ML_REGION", "global")
        variable = "ANTHROPIC_VERTEX_BASE_URL"
        passed = only("CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_SKIP_VERTEX_AUTH", "ANTHROPIC_VERTEX_PROJECT_ID")
        base = _url(env, variable, f"https://{VERTEX_HOSTS.get(region, f'{region}-aiplatform')}.googleapis.com/v1")
        files = {"GOOGLE_APPLICATION_CREDENTIALS": str(file)} if file.is_file() else {}
        hosts = ("oauth2.googleapis.com", "www.googleapis.com")
        return Login("vertex", base, variable, passed | {"CLOUD_ML_REGION": region}, hosts, files)
    if (name := "CLAUDE_CODE_OAUTH_TOKEN") in env and ANTHROPIC.key_variable not in env:
        base = _url(env, ANTHROPIC.url_variable, ANTHROPIC.url)
        return Login("subscription", base, ANTHROPIC.url_variable, {name: _secret(env, name)})
    return None


def credentials(environ: Mapping[str, str], payment: Payment | None, passed: Sequence[str]) -> list[str]:
    """Every value to keep out of what the run stores. `passed` are the variables given to sandboxes by --env."""
    names = [*SECRET_VARIABLES, *filter(names_a_secret, passed)]
    values = [environ[name].strip() for name in names if name in environ]
    for file in payment.login.files.values() if payment and payment.login else ():
        try:
            fields = dict(json.loads(Path(file).read_bytes()))
        except (OSError, ValueError, TypeError):
            raise BadInput(
                f"{file} can't be read as credentials. Create it again with: gcloud auth application-default login"
            ) from None
        for name in ("private_key", "refresh_token", "client_secret"):
            values += [line for line in str(fields.get(name, "")).splitlines() if not line.startswith("-----")]
    return values
