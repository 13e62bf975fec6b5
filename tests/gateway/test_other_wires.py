"""OpenAI's and Gemini's requests and replies as bytes: well-formed, cut anywhere, or damaged."""

import base64
import io
import json
import random

import msgspec
import pytest
from PIL import Image

from eat.gateway.formats import find_route
from eat.gateway.payment import find_payment
from eat.gateway.prices import Prices
from eat.gateway.request import Unbounded
from eat.journal.events import Usage
from eat.settings import Price
from tests.gateway.rig import chat, gemini, responses
from tests.gateway.test_wire import PRICES, damaged
from tests.support.model_formats import Chat, Gemini, Responses, sse

TEXT = '\ndata: {"usage": {}} \U0001f600\u2028'
CONTENT = [{"type": "text", "text": TEXT}, {"type": "tool_use", "id": "Bash", "name": "Bash", "input": {"a": [1]}}]
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 400, "output_tokens": 77}
MESSAGE = {"id": "m", "model": "m", "content": CONTENT, "stop_reason": "tool_use", "usage": USAGE}
PICTURE = "data:image/png;base64,AAAA"
CALLS = {
    Chat(): chat(
        limit=32_000,
        stream=True,
        stream_options={"include_usage": True},
        tools=[{"type": "function", "function": {"name": "Bash"}}],
        messages=[
            {"role": "system", "content": "Rules"},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "t", "function": {"arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "t", "content": [{"type": "text", "text": "ok"}]},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PICTURE}}]},
        ],
    ),
    Responses(): responses(
        limit=32_000,
        instructions="Rules",
        reasoning={"effort": "low"},
        input=[
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "custom", "name": "exec"}]},
            {"type": "agent_message", "author": "/root", "content": [{"type": "input_text", "text": "Help"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}], "encrypted_content": "A" * 99},
            {"type": "custom_tool_call", "call_id": "t", "name": "exec", "input": "ls"},
            {"type": "custom_tool_call_output", "call_id": "t", "output": [{"type": "input_text", "text": "ok"}]},
            {"type": "computer_call_output", "output": {"type": "computer_screenshot", "image_url": PICTURE}},
        ],
    ),
    Gemini(): gemini(
        limit=32_000,
        systemInstruction={"parts": [{"text": "Rules"}]},
        tools=[{"functionDeclarations": [{"name": "Bash"}]}],
        contents=[
            {"role": "model", "parts": [{"functionCall": {"name": "Bash", "args": {}}, "thoughtSignature": "AAAA"}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "Bash", "response": {"error": "no"}}}]},
            {"role": "user", "parts": [{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]},
        ],
    ),
}
each_format = pytest.mark.parametrize("wire", CALLS, ids=lambda wire: type(wire).__name__)


def parse(call, body=None):
    route, model = find_route(call.path)
    request = route.request(body or json.dumps(call.body).encode(), model)
    return request, route.provider


def events_of(wire):
    first, middle, last = wire.events(MESSAGE, CALLS[wire].body)
    return [first, *middle, *(event for event in last if event != "[DONE]")]


def stream(events):
    return b"".join(b"data: %s\n\n" % json.dumps(event, ensure_ascii=False).encode() for event in events)


def read(call, data):
    reply = parse(call)[0].new_reply()
    reply.feed(data)
    return reply


@each_format
def test_a_stream_may_be_cut_anywhere_and_is_passed_on_whole(wire):
    rng = random.Random(0)
    for _ in range(100):
        data, reply = stream(events_of(wire)).replace(b"\n", rng.choice([b"\n", b"\r\n"])), read(CALLS[wire], b"")
        cuts = sorted(rng.choices(range(len(data)), k=rng.choice([1, 10, 500])))
        assert b"".join(reply.feed(data[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)) == data
        assert reply.complete and (reply.usage, reply.content) == (Usage(3, 0, 0, 400, 77), CONTENT)


@each_format
def test_a_stream_is_complete_only_with_its_final_usage(wire):
    data = stream(events_of(wire))
    ends = [*range(0, len(data) - 30, 7), *range(len(data) - 30, len(data) + 1)]
    assert [end for end in ends if read(CALLS[wire], data[:end]).complete] == [len(data) - 1, len(data)]


@each_format
def test_a_damaged_stream_is_incomplete_or_can_be_booked(wire):
    rng, events = random.Random(1), events_of(wire)
    replies = [read(CALLS[wire], damaged(events, rng, stream)) for _ in range(600)]
    whole = [reply for reply in replies if reply.complete]
    assert 100 < len(whole) < len(replies)
    assert all(0 <= reply.cost(PRICES.of("gpt-5")) < 1 and msgspec.json.encode(reply.content) for reply in whole)


@each_format
def test_a_damaged_request_is_refused_or_has_a_price_and_a_limit(wire):
    rng, priced, call = random.Random(2), 0, CALLS[wire]
    for _ in range(1500):
        try:
            request, provider = parse(call, damaged(call.body, rng, lambda value: json.dumps(value).encode()))
        except Unbounded:
            continue
        priced += 1
        tariff = PRICES.of(provider.default_model)
        quote, tokens = request.quote(tariff), rng.randint(1, request.max_tokens)
        assert 0 < quote.likely_input_usd <= quote.worst_input_usd + quote.max_tokens * quote.output_usd < 1e4
        sent = json.loads(request.encode(tariff, tokens).decode(errors="replace"))
        limits = [value for name, value in sent.get("generationConfig", sent).items() if name.startswith("max")]
        assert set(limits) == {tokens} and msgspec.json.encode(request.news(first=True))
    assert 150 < priced < 1350


@each_format
def test_results_and_pictures_are_news_in_the_one_shape(wire):
    news = parse(CALLS[wire])[0].news(first=True)
    assert [role for role, _ in news] == ["system", "user", "user"]
    assert news[1][1][0]["type"] == "tool_result" and '"media_type": "image/png"' in json.dumps(news[2][1])


def test_a_running_count_is_not_the_final_one_and_reasoning_outside_it_is_paid():
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    reply = read(chat(), sse({"choices": [{"delta": {"reasoning_content": "Hm"}}], "usage": counts}))
    assert not reply.complete
    reply.feed(sse({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": counts}))
    assert (reply.usage, reply.content) == (Usage(input=10, output=105), [{"type": "thinking", "thinking": "Hm"}])


@pytest.mark.parametrize(("before", "unbilled"), [("response.created", 429), ("response.output_text.delta", None)])
def test_a_rate_limit_in_the_stream_is_free_only_before_any_output(before, unbilled):
    failed = {"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}, "usage": None}}
    reply = read(responses(), stream([{"type": before}, failed]))
    assert (reply.unbilled, reply.error[0], reply.complete) == (unbilled, 429, False)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ({"code": "credit_balance_exhausted"}, 402),
        ({"code": "new_cap", "type": "insufficient_quota"}, 402),
        ({"code": 402}, 402),
        ({"code": "slow_down"}, 429),
        ({"code": "rate_limit_exceeded", "message": "Request too large for gpt-6.2-sol"}, 413),
        ({"code": "server_is_overloaded"}, 503),
        ({"code": "server_error"}, None),
    ],
)
def test_a_refusal_in_the_stream_means_what_its_status_would(error, status):
    failed = {"type": "response.failed", "response": {"error": error}}
    for reply in (read(responses(), sse(failed)), read(chat(), sse({"error": error}))):
        assert (reply.unbilled, reply.error[0]) == (status, status or 502)


def test_a_token_that_is_counted_as_both_read_and_written_is_booked_once():
    details = {"cached_tokens": 60, "cache_write_tokens": 100}
    counts = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details}
    reply = read(chat(), sse({"choices": [{"message": {}}], "usage": counts}))
    assert reply.complete and reply.usage == Usage(cache_write=40, cache_read=60, output=5)


def test_gemini_is_counted_at_a_real_ending_and_by_its_total():
    counts = {"promptTokenCount": 10, "candidatesTokenCount": 5, "thoughtsTokenCount": None, "totalTokenCount": 115}
    going, ended = (
        read(gemini(), sse({"candidates": [{"finishReason": reason}], "usageMetadata": counts}))
        for reason in ("FINISH_REASON_UNSPECIFIED", "STOP")
    )
    assert (going.complete, ended.complete, ended.usage) == (False, True, Usage(input=10, output=105))


@pytest.mark.parametrize(
    ("call", "model", "tokens"),
    [
        (gemini([{"inlineData": {"mimeType": "application/pdf"}}]), "gemini-3.1-pro-preview", 1_048_576),
        (chat([{"type": "file"}]), "gpt-4.1", 1_047_576),
        (chat("x" * 1_900_000, model="house"), "openai/house", 1_900_000),
    ],
    ids=["unlisted", "rounded", "unknown"],
)
def test_a_context_is_reserved_in_full_whatever_the_price_list_says_of_its_size(call, model, tokens):
    tariff = Prices({"openai/house": Price(1, 1, 1)}).of(model)
    assert parse(call)[0].quote(tariff).worst_input_usd >= tariff.cost(Usage(input=tokens))


@pytest.mark.parametrize(("url", "usd"), [("https://openrouter.ai/api/v1", 0.5), ("https://a.test/v1", 0.003)])
def test_only_openrouter_is_told_the_price_and_believed_on_the_cost(url, usd):
    payment = find_payment({"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": url})
    tariff, call = Prices({"openai/a/b": Price(1, 2, 1)}, payment).of("openai/a/b"), chat(model="a/b")
    cap = json.loads(parse(call)[0].encode(tariff, 1000)).get("provider")
    assert cap == ({"max_price": {"prompt": 1, "completion": 2}} if "openrouter" in url else None)
    counts = {"prompt_tokens": 1000, "completion_tokens": 1000, "cost": 0.5}
    assert read(call, sse({"choices": [{"message": {}}], "usage": counts})).cost(tariff) == usd


@pytest.mark.parametrize(("model", "included"), [("gpt-6.2-sol", ["reasoning.encrypted_content"]), ("gpt-4.1", None)])
def test_reasoning_is_asked_for_in_a_form_that_has_a_size(model, included):
    assert json.loads(parse(responses(model=model))[0].encode(PRICES.of(model), 999)).get("include") == included


@pytest.mark.parametrize(
    ("model", "size", "least", "most"),
    [
        ("gpt-6.2-sol", (1280, 720), 1104, 6000),
        ("gpt-6.2-sol", (6400, 4800), 36_000, 51_000),
        ("gpt-4o-mini", (1280, 720), 36_835, 51_000),
    ],
)
def test_a_screenshot_is_reserved_by_its_pixels_where_those_set_its_price(model, size, least, most):
    Image.new("1", size).save(png := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    assert least < parse(responses([{"type": "input_image", "image_url": url}], model=model))[0].size < most


def test_a_blocked_prompt_and_a_stream_as_one_list_are_counted():
    blocked = read(
        gemini(), sse({"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {"promptTokenCount": 9}})
    )
    listed = read(gemini(), sse(events_of(list(CALLS)[2])))
    assert (blocked.complete, blocked.usage, listed.complete, listed.content) == (True, Usage(9), True, CONTENT)


def test_half_an_emoji_is_replaced_and_nothing_else():
    request, _ = parse(chat("\U0001f600 \ud83d \\ud83d \ude00"))
    assert request.news() == [("user", "\U0001f600 \ufffd \\ud83d \ufffd")]
