import json
from datetime import datetime
from types import SimpleNamespace

import pytest

from eat.errors import BadInput
from eat.gateway.payment import Key, credentials, find_payment
from eat.gateway.prices import Prices, UnknownModel
from eat.gateway.providers import ANTHROPIC, OPENAI
from eat.journal.events import Usage

KEY, TOKEN = {"ANTHROPIC_API_KEY": " made-up-key\n"}, {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-token"}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": "made-up-bearer", "AWS_REGION": "eu-west-1"}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1"}


@pytest.mark.parametrize(
    ("environ", "kind", "url"),
    [
        (KEY | TOKEN, "api-key", "https://api.anthropic.com"),
        (KEY | {"CLAUDE_CODE_USE_BEDROCK": "0", "ANTHROPIC_BASE_URL": "http://a:1/b"}, "api-key", "http://a:1/b"),
        (TOKEN | {"ANTHROPIC_API_KEY": " "}, "subscription", "https://api.anthropic.com"),
        (KEY | BEDROCK, "bedrock", "https://bedrock-runtime.eu-west-1.amazonaws.com"),
        (VERTEX, "vertex", "https://aiplatform.googleapis.com/v1"),
        (VERTEX | {"CLOUD_ML_REGION": "eu"}, "vertex", "https://aiplatform.eu.rep.googleapis.com/v1"),
        (VERTEX | {"CLOUD_ML_REGION": "us-east5"}, "vertex", "https://us-east5-aiplatform.googleapis.com/v1"),
    ],
)
def test_only_an_api_key_gives_a_hard_budget(environ, kind, url):
    payment = find_payment(environ)
    assert (payment.kind, payment.hard_budget) == (kind, kind == "api-key")
    assert (payment.login.base_url if payment.login else payment.keys[ANTHROPIC].url) == url
    assert "made-up" not in repr(payment)


def test_no_way_to_pay():
    assert find_payment({"ANTHROPIC_BASE_URL": "http://a"}) is None


@pytest.mark.parametrize(
    ("environ", "advice"),
    [
        *((KEY | {"ANTHROPIC_BASE_URL": url}, "not a URL") for url in ("localhost:80", "http://[a", "http://a:port")),
        ({"ANTHROPIC_API_KEY": "made-up\nkey"}, "Copy it again"),
        ({"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "http://me:made-up@a/v1"}, "holds a login"),
        ({"CLAUDE_CODE_USE_BEDROCK": "true"}, "aws configure"),
        ({"CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": "/no/such.json"}, "gcloud auth"),
    ],
)
def test_a_setting_that_cannot_work_is_explained(environ, advice):
    with pytest.raises(BadInput, match=advice) as error:
        find_payment(environ)
    assert "made-up" not in str(error.value)


def test_every_secret_is_known_for_redaction(tmp_path):
    file = tmp_path / "google.json"
    file.write_text(json.dumps({"private_key": "-----BEGIN-----\nline-one\n-----END-----\n", "refresh_token": "r"}))
    environ = KEY | {"CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": str(file)}
    environ |= {"HF_TOKEN": "hf", "THREADS": "8"}
    payment = find_payment(environ)
    assert set(credentials(environ, payment, ["HF_TOKEN", "THREADS"])) == {"made-up-key", "hf", "line-one", "r"}
    file.write_text("not JSON")
    with pytest.raises(BadInput, match="can't be read as credentials"):
        credentials(environ, payment, [])


def test_only_the_keys_that_are_asked_for_are_read():
    environ = TOKEN | {"OPENAI_API_KEY": "made-up-openai", "GEMINI_API_KEY": "made-up-gemini"}
    payment = find_payment(environ | {"GOOGLE_GEMINI_BASE_URL": "no URL"}, [ANTHROPIC, OPENAI])
    assert (payment.kind, payment.keys) == ("subscription", {OPENAI: Key(OPENAI.url, "made-up-openai")})
    assert set(credentials(environ, payment, [])) == set(environ.values())


@pytest.mark.parametrize(
    ("environ", "model", "output_usd"),
    [
        ({}, "gpt-6.2-sol", 10),
        ({}, "openai/gpt-6.2-sol", 10),
        ({}, "anthropic/claude-sonnet-5-6", 10),
        ({}, "gemini/gemini-4-hydrogen", 7.5),
        ({"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "gpt-6.2-sol", 11),
        ({"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "gpt-5.4-mini", 4.95),
        ({"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "gpt-5.2", 14),
        ({}, "gpt-rosalind-research", 25),
        ({"OPENAI_BASE_URL": "https://api.x.ai/v1"}, "openai/grok-code-fast-1", 1.5),
        (VERTEX, "sonnet", 10),
        (VERTEX | {"CLOUD_ML_REGION": "europe-west1"}, "sonnet", 11),
        (VERTEX | {"CLOUD_ML_REGION": "europe-west1"}, "claude-haiku-4-5", 5.5),
        (VERTEX | {"CLOUD_ML_REGION": "europe-west1"}, "claude-sonnet-4@20250514", 15),
        (BEDROCK, "sonnet", 11),
        (BEDROCK, "global.anthropic.claude-sonnet-5-6", 10),
    ],
)
def test_a_price_is_that_of_the_service_that_is_paid(environ, model, output_usd):
    tariff = Prices({}, find_payment(environ | {"OPENAI_API_KEY": "made-up"})).of(model)
    assert tariff.cost(Usage(output=1000)) * 1000 == pytest.approx(output_usd) == tariff.rates().output * 1e6


def test_a_price_follows_the_clock_and_rises_ahead_of_it(monkeypatch):
    prices = Prices({}, find_payment({"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": "https://api.deepseek.com"}))

    def output_usd(at):
        clock = SimpleNamespace(time=datetime.fromisoformat(f"2027-01-04T{at}Z").timestamp)
        monkeypatch.setattr("eat.gateway.prices.time", clock)
        return prices.of("openai/deepseek-flash").cost(Usage(output=10**6))

    assert [output_usd(at) for at in ("00:00", "00:50", "03:50", "04:10")] == [0.6, 1.2, 1.2, 0.6]


def test_open_weights_have_no_price_but_their_hosts():
    payment = find_payment({"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": "https://a.test/v1"})
    with pytest.raises(UnknownModel, match="--price openai/gpt-oss-120b="):
        Prices({}, payment).of("openai/gpt-oss-120b")
