"""OpenAI's and Gemini's formats through a real gateway, against the server's own bill."""

import asyncio
import json

import openai
import pytest
from pytest import approx

from eat.gateway import providers
from eat.gateway.transcript import read_transcript, turns
from eat.journal.events import CallReserved, ConnectionRefused, Notice
from eat.journal.store import read_events
from eat.settings import Price
from tests.gateway.rig import OTHER_FORMATS, Call, chat, gemini, message, responses
from tests.support.model_server import GEMINI, GPT, OTHER_KEYS, Failure, Reply, bash, say

each_format = pytest.mark.parametrize("form", OTHER_FORMATS)
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
LOOK = Reply([*say("Looking.").content, *bash("ls 'gr\u00fc\u00df'").content])
ARGUMENTS = {"command": "ls 'gr\u00fc\u00df'"}
PICTURE = "data:image/png;base64,AAAA"
LONG_CACHE = {"text": "Hi", "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}}
LINKED = {"type": "image", "source": {"type": "url", "url": "https://a.test/b"}}
COUNT = f"/v1beta/models/{GEMINI}:countTokens"


def sdk(rig):
    return openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key=rig.account.env["OPENAI_API_KEY"], max_retries=0)


def events(rig, kind):
    return [event for event in read_events(rig.journal.path) if isinstance(event, kind)]


async def chat_twice(rig, stream):
    messages = [{"role": "system", "content": "Rules"}, {"role": "user", "content": "Go"}]
    async with sdk(rig) as client:
        for _ in range(2):
            if stream:
                async with client.chat.completions.stream(model=GPT, messages=messages) as chunks:
                    said = (await chunks.get_final_completion()).choices[0].message
            else:
                said = (await client.chat.completions.create(model=GPT, messages=messages)).choices[0].message
            results = [{"role": "tool", "tool_call_id": call.id, "content": "a.txt"} for call in said.tool_calls or ()]
            messages += [said.to_dict(), *results]


async def respond_twice(rig, stream):
    items = [{"role": "user", "content": [{"type": "input_text", "text": "Go"}]}]
    async with sdk(rig) as client:
        for _ in range(2):
            if stream:
                async with client.responses.stream(model=GPT, instructions="Rules", input=items) as chunks:
                    output = (await chunks.get_final_response()).output
            else:
                output = (await client.responses.create(model=GPT, instructions="Rules", input=items)).output
            calls = [item.call_id for item in output if item.type == "function_call"]
            items += [item.to_dict(warnings=False) for item in output]
            items += [{"type": "function_call_output", "call_id": call, "output": "a.txt"} for call in calls]


async def generate_twice(rig, stream):
    call = gemini("Go", stream=stream, system_instruction={"parts": [{"text": "Rules"}]})
    headers = {"x-goog-api-key": rig.account.env["GEMINI_API_KEY"]}
    assert "Bash" in (await rig.post(call, headers=headers)).text
    call.body["contents"] += [
        {"role": "model", "parts": [{"functionCall": {"name": "Bash", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "Bash", "response": {"output": "a.txt"}}}]},
    ]
    await rig.post(call, headers=headers)


@both_ways
@pytest.mark.parametrize("converse", [chat_twice, respond_twice, generate_twice])
def test_every_format_is_billed_exactly_and_stored_in_one_shape(play, server, converse, stream):
    server.script = lambda request: say("Done.") if request.results else LOOK

    async def scenario(rig):
        await converse(rig, stream)
        await rig.settled()

    rig = play(scenario)
    assert (rig.total.spent_usd, rig.total.estimated_usd, rig.total.calls) == (approx(server.bill), 0, 2)
    stored = turns(read_transcript(rig.folder / "supervisor.jsonl"))
    said = [("system", "Rules"), ("user", "Go"), ("assistant", "Looking."), ("assistant", "Done.")]
    assert [(turn.message.role, turn.text) for turn in stored] == said
    assert [(call.tool, call.arguments, call.result) for call in stored[2].tool_calls] == [("Bash", ARGUMENTS, "a.txt")]
    assert "eat-token" not in str([request.headers for request in server.requests])


def test_a_chat_client_that_did_not_ask_for_usage_gets_none(play):
    async def scenario(rig):
        async with sdk(rig) as client:
            for asked in (False, True):
                body = chat(stream=True, stream_options={"include_usage": asked}).body
                chunks = [chunk async for chunk in await client.chat.completions.create(**body)]
                assert all(chunk.choices for chunk in chunks) != asked
        await rig.settled()

    assert play(scenario).total.calls == 2


@each_format
@both_ways
def test_a_call_without_a_limit_is_held_to_what_is_left_and_then_refused(play, server, form, stream):
    server.script = lambda request: say("Long", output_tokens=10**6)

    async def scenario(rig):
        while (answer := await rig.post(form(stream=stream))).status == 200:
            pass
        assert answer.status == 402 and "has run out" in answer.error and rig.account.refused_at

    assert play(scenario, budget_usd=1).total.spent_usd == approx(server.bill)
    assert 0.98 < server.bill <= 1


def test_a_long_context_is_reserved_and_booked_in_its_dearer_tier(play, server):
    server.script = lambda request: say("Hi", usage={"input_tokens": 300_000}, output_tokens=1000)
    rig = play(lambda rig: rig.post(responses("x" * 300_000, limit=1000)))
    assert events(rig, CallReserved)[0].usd >= rig.total.spent_usd == approx(server.bill) == 1.215


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (chat(n=3), "n=3"),
        (chat(service_tier="priority"), "service_tier=priority"),
        (chat(web_search_options={}), "web_search_options"),
        (chat(prediction={"type": "content", "content": "x"}), "prediction"),
        (chat(modalities=["text", "audio"]), "modalities"),
        (chat([{"type": "input_audio", "input_audio": {}}]), "input_audio"),
        (chat(model="gpt-5-search-api"), "gpt-5-search-api"),
        (chat(search_parameters={"mode": "on"}), "search_parameters.mode=on"),
        (chat(best_of=4), "best_of"),
        (responses(previous_response_id="resp_1"), "previous_response_id"),
        (responses(conversation="conv_1"), "conversation"),
        (responses(background=True), "background"),
        (responses(service_tier="flex"), "service_tier=flex"),
        (responses(reasoning={"mode": "pro"}), "reasoning.mode=pro"),
        (responses(prompt_cache_options={"ttl": "12h"}), "prompt_cache_options.ttl=12h"),
        (responses([LONG_CACHE | {"type": "input_text"}]), "prompt_cache_breakpoint.ttl"),
        (chat([LONG_CACHE | {"type": "text"}]), "prompt_cache_breakpoint.ttl"),
        (chat(messages=[{"role": "user", "content": "Hi", "cache_control": {"ttl": "1h"}}]), "cache_control.ttl"),
        (chat(tools=[{"type": "function", "cache_control": {"ttl": "1h"}}]), "cache_control.ttl"),
        (chat(model="gpt-5-image"), "gpt-5-image"),
        (responses(tools=[{"type": "web_search"}]), "web_search"),
        (responses(tools=[{"type": "shell", "environment": {"type": "container_auto"}}]), "container_auto shell"),
        (responses(input=[{"type": "additional_tools", "tools": [{"type": "mcp"}]}]), "mcp"),
        (responses(input=[{"type": "configuration_update", "reasoning": {"mode": "pro"}}]), "mode"),
        (responses(input=[{"type": "compaction_trigger"}]), "compaction_trigger"),
        (responses(tools=[{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]), "code_interpreter"),
        (gemini(generationConfig={"candidateCount": 2}), "candidateCount=2"),
        (gemini(generation_config={"candidate_count": 2}), "candidateCount=2"),
        (gemini(generationConfig={"responseModalities": ["IMAGE"]}), "IMAGE"),
        (gemini(tools=[{"google_search": {}}]), "googleSearch"),
        (gemini(tools={"codeExecution": {}}), "codeExecution"),
        (gemini(cachedContent="cachedContents/1"), "cachedContent"),
        (gemini(serviceTier="priority"), "serviceTier=priority"),
        (gemini(tools=[{"google_search": {}, "googleSearch": None}]), "googleSearch"),
        (gemini([{"text": "Hi", "mediaResolution": {"num_tokens": 900_000}}]), "numTokens"),
        (gemini(continuationToken="AAAA"), "continuationToken"),
        (Call(COUNT, gemini([{"fileData": {"fileUri": "https://a.test/b"}}]).body), "fileData"),
        (Call(COUNT, {"generateContentRequest": gemini(tools=[{"urlContext": {}}]).body}), "urlContext"),
        (gemini([{"fileData": {"fileUri": "files/1"}}]), "fileData"),
        (gemini([{"inlineData": {"mimeType": "audio/mp3", "data": ""}}]), "audio/mp3"),
        (gemini(model="gemini-3-pro-image-preview"), "gemini-3-pro-image-preview"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_bound_is_refused_by_name(play, server, call, name):
    async def scenario(rig):
        answer = await rig.post(call)
        assert answer.status == 400 and f"can't bound the cost of `{name}" in answer.error

    assert play(scenario).total.spent_usd == 0 and not server.requests


@pytest.mark.parametrize(
    "call",
    [
        responses(input=[{"type": "item_reference", "id": "msg_1"}]),
        responses(input=[{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": None}]),
        responses([{"type": "input_file", "file_id": "file_1"}]),
        chat([{"type": "file", "file": {"file_id": "file_1"}}]),
        chat([{"type": "image_url", "image_url": {"url": "data:application/pdf;base64,AAAA"}}]),
        gemini([{"inline_data": {"mime_type": "application/pdf", "data": "AAAA"}}]),
    ],
)
def test_what_the_server_holds_or_expands_is_reserved_as_a_whole_context(play, server, call):
    server.script = lambda request: say("Hi", usage={"input_tokens": 1_000_000})
    rig = play(lambda rig: rig.post(call))
    assert events(rig, CallReserved)[0].usd >= rig.total.spent_usd == approx(server.bill)


@pytest.mark.parametrize(
    "call",
    [
        chat([{"type": "image_url", "image_url": {"url": PICTURE}}], limit=50),
        responses([{"type": "input_image", "image_url": PICTURE}], limit=50),
        gemini([{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}], limit=50),
    ],
)
def test_a_small_picture_is_reserved_for_its_tokens_and_stored_as_an_image(play, server, call):
    server.script = lambda request: say("Hi", usage={"input_tokens": 4500})
    rig = play(lambda rig: rig.post(call), allow_hosts=[])
    assert events(rig, CallReserved)[0].usd >= server.bill > 0
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert rig.transcript()[0]["content"] == [{"type": "image", "source": source}]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (message(tools=[{"type": "web_search_20250305", "name": "web_search"}]), "web_search"),
        (message([{"type": "document", "source": {"type": "url", "url": "https://a.test/b"}}]), "document by URL"),
        (chat([{"type": "image_url", "image_url": {"url": "https://a.test/b"}}]), "image by URL"),
        (responses([{"type": "input_file", "file_url": "https://a.test/b"}]), "file by URL"),
        (message([{"type": "document", "source": {"type": "content", "content": [LINKED]}}]), "image by URL"),
        (Call("/v1/messages/count_tokens", {"messages": [{"role": "user", "content": [LINKED]}]}), "image by URL"),
        (chat([{"type": "image_url", "image_url": {"detail": "low", "url": "https://a.test/b"}}]), "image by URL"),
        (chat([{"type": "file", "file": {"file_data": "https://a.test/b"}}]), "file by URL"),
    ],
)
def test_the_service_reads_the_web_only_for_a_run_that_may(play, server, call, name):
    rig = play(lambda rig: rig.post(call), allow_hosts=["pypi.org"])
    assert [event.address for event in events(rig, ConnectionRefused)] == [name] and not server.requests


@each_format
@pytest.mark.parametrize("fault", ["cut", "error_event"])
def test_lost_usage_is_booked_at_its_worst_and_slows_only_that_service(play, server, form, fault):
    server.script = lambda request: say("Hi", output_tokens=1000, **{fault: True})

    async def scenario(rig):
        await asyncio.gather(rig.post(form(stream=True, limit=1000)), return_exceptions=True)
        await rig.settled()

    rig = play(scenario)
    assert rig.total.spent_usd == rig.total.estimated_usd > server.bill > 0
    provider = providers.GEMINI if form is gemini else providers.OPENAI
    assert rig.health.of(provider).downtime_sec > 0 == rig.health.downtime_sec


@pytest.mark.parametrize(
    ("call", "failure", "advice"),
    [
        (chat(), Failure(401, f"Incorrect key {OTHER_KEYS['authorization']}"), "OPENAI_API_KEY refused the credential"),
        (responses(), Failure(429, "insufficient_quota"), "OPENAI_API_KEY has no credit"),
        (gemini(), Failure(400, f"API key not valid: {OTHER_KEYS['x-goog-api-key']}"), "GEMINI_API_KEY refused"),
    ],
)
def test_a_bad_key_or_no_credit_pauses_the_run_and_names_the_service(play, server, call, failure, advice):
    server.script = lambda request: failure

    async def scenario(rig):
        answer = await rig.post(call)
        assert answer.status == failure.status and "made-up" not in f"{answer} {rig.pauses}"

    rig = play(scenario)
    assert advice in rig.pauses[0] and rig.total.spent_usd == 0


@pytest.mark.parametrize(
    "reply", [Failure(504), say("Hi", usage={"input_tokens": 0}, output_tokens=0)], ids=["timeout", "zeros"]
)
@each_format
def test_a_call_that_may_have_been_billed_keeps_its_worst_case(play, server, form, reply):
    server.script = lambda request: reply
    rig = play(lambda rig: rig.post(form(limit=1000)))
    assert rig.total.spent_usd == rig.total.estimated_usd == events(rig, CallReserved)[0].usd


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        (Failure(429, "Request too large for gpt-6.2-sol on tokens per min (TPM): Limit 30000, Requested 48000."), 413),
        (Failure(403, "Project `a` does not have access to model `gpt-6.2-sol`"), 403),
    ],
)
def test_the_refusal_of_one_call_holds_up_no_other(play, server, failure, status):
    server.script = lambda request: failure

    async def scenario(rig):
        assert (await rig.post(responses())).status == rig.account.last_status == status

    rig = play(scenario)
    assert (rig.pauses, rig.health.of(providers.OPENAI).downtime_sec, rig.total.spent_usd) == ([], 0, 0)


def test_gemini_takes_a_token_in_the_query_and_counts_for_free(play, server):
    async def scenario(rig):
        path = f"{COUNT}?key={rig.account.env['GEMINI_API_KEY']}"
        assert (
            await rig.post(Call(path, gemini(serviceTier="STANDARD").body), headers={"accept": "*/*"})
        ).status == 200
        for path in ("/v1/responses/compact", "/v1/embeddings", "/v1beta/models/a/b:generateContent"):
            assert (await rig.post(Call(path, {}))).status == 404

    assert play(scenario).state.spend.last_call == 0


def test_a_compatible_servers_model_keeps_its_name_and_gets_no_field_of_openais(play, server):
    server.prices |= {"openai/gpt-oss-120b": (1, 2, 0.5), "local": (0, 0, 0)}
    prices = {"openai/openai/gpt-oss-120b": Price(1, 2, 0.5), "openai/local": Price(0, 0, 0)}
    quiet = {"chat_template_kwargs": {"enable_thinking": False}}

    async def scenario(rig):
        assert "--price openai/qwen=" in (await rig.post(chat(model="qwen"))).error
        for model in ("openai/gpt-oss-120b", "local"):
            assert (await rig.post(chat(model=model, search_parameters={"mode": "auto"}, **quiet))).status == 200

    assert play(scenario, prices=prices).total.spent_usd == approx(server.bill)
    paid, free = (request.original for request in server.requests)
    assert paid == chat(model="openai/gpt-oss-120b", limit=16_384, **quiet).body
    assert free == chat(model="local", **quiet).body


def test_a_server_that_passes_its_limit_is_booked_in_full_and_reported_once(play, server):
    def script(request):
        request.body["max_tokens"] = 10**6
        return say("Long", output_tokens=9000)

    async def scenario(rig):
        for _ in range(2):
            assert json.loads((await rig.post(chat(limit=300))).text)["usage"]["completion_tokens"] == 9000

    server.script = script
    rig = play(scenario)
    [notice] = events(rig, Notice)
    assert rig.total.spent_usd == approx(server.bill) and "went past its limit" in notice.text
