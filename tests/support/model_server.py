"""A scripted model service on loopback that speaks the Messages API and keeps its own bill.

It also answers on Bedrock's, Vertex's, OpenAI's and Gemini's routes. Prices are written out here, apart from the
product's, so that a test compares two independent sums.
"""

import asyncio
import base64
import json
import struct
import threading
import zlib
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from tests.support.model_formats import ROUTES, counts_of, sse

KEY = "sk-ant-made-up-0123456789abcdef"
OTHER_KEYS = {"authorization": "sk-proj-made-up-fedcba9876543210", "x-goog-api-key": "AIza-made-up-0011223344556677"}
# Dollars per million input, output and cache-read tokens. A write costs 1.25 times the input, or twice for an hour.
PRICES = {"claude-sonnet-5-6": (2, 10, 0.1), "claude-opus-5-6": (4, 20, 0.2), "claude-fable-5-2": (8, 40, 0.2)}
GPT, OLDER_GPT, GEMINI = "gpt-6.2-sol", "gpt-5.2", "gemini-4-hydrogen"
OTHER_PRICES = {GPT: (2, 10, 0.1), OLDER_GPT: (1.75, 14, 0.175), GEMINI: (1.5, 7.5, 0.075)}
GPT_LONG_CONTEXT = 272_000  # Above it, input costs twice as much and output half as much again.


@dataclass
class Reply:
    content: list
    output_tokens: int = 50
    usage: dict | None = None  # in place of a count of the request
    delay_sec: float = 0  # between the first event and the rest
    cut: bool = False  # drop the connection before the final usage
    error_event: bool = False
    hold: threading.Event | None = None  # after the first event, wait until it is set


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


def say(text, **options):
    return Reply([{"type": "text", "text": text}], **options)


def use(tool, arguments, **options):
    return Reply([{"type": "tool_use", "name": tool, "input": arguments}], **options)


def bash(command, **options):
    return use("Bash", {"command": command}, **options)


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or text_of(block.get("content", "")) for block in content)


@dataclass
class Request:
    body: dict
    size: int
    headers: dict
    original: dict | None = None  # what was sent, if it was in another format

    @property
    def system(self):
        return text_of(self.body.get("system", ""))

    @property
    def tools(self):
        return [tool.get("name") for tool in self.body.get("tools", [])]

    @property
    def text(self):
        return "\n".join(text_of(message["content"]) for message in self.body["messages"])

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def results(self):
        """What each tool call so far returned."""
        lists = [message["content"] for message in self.body["messages"] if isinstance(message["content"], list)]
        return [text_of(b.get("content", "")) for blocks in lists for b in blocks if b["type"] == "tool_result"]

    @property
    def is_supervisor(self):
        return "mcp__eat__propose_team" in self.tools


def steps(request, *replies):
    """The reply for this turn of a conversation, and a closing word after the last."""
    return replies[request.turn] if request.turn < len(replies) else say("Done.")


class ModelServer:
    """`script(request)` returns a Reply or a Failure."""

    def __init__(self, script=lambda request: say("Done."), *, key=KEY, keep_requests=True, tls=None):
        self.script, self.key, self.keep_requests, self.tls = script, key, keep_requests, tls
        self.prices = dict(PRICES)
        self.requests = []
        self.calls = 0
        self.bill = 0.0

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self.loop).result()
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._stop(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    @property
    def env(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.key}

    @property
    def other_env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": OTHER_KEYS["authorization"],
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": OTHER_KEYS["x-goog-api-key"],
        }

    def count(self, request):
        """The request's input usage: four bytes a token, most of them read from or written to the cache."""
        tokens = request.size // 4
        written, read = tokens // 4, tokens // 2
        return {
            "input_tokens": tokens - written - read,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
        }

    def _charge(self, model, usage, surcharge=1):
        price_in, price_out, price_read = (surcharge * price for price in (OTHER_PRICES | self.prices)[model])
        if model == GPT and counts_of({"usage": usage}).prompt > GPT_LONG_CONTEXT:
            price_in, price_out, price_read = 2 * price_in, 1.5 * price_out, 2 * price_read
        hour = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens", 0)
        written = 1.25 * (usage.get("cache_creation_input_tokens", 0) - hour) + 2 * hour
        tokens = price_in * (usage["input_tokens"] + written) + price_out * usage["output_tokens"]
        self.bill += (tokens + price_read * usage.get("cache_read_input_tokens", 0)) / 1e6
        self.bill += 0.01 * usage.get("server_tool_use", {}).get("web_search_requests", 0)

    async def _start(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/v1/messages", self._answer)
        app.router.add_post("/v1/messages/count_tokens", self._count_tokens)
        app.router.add_post("/model/{bedrock}/invoke-with-response-stream", self._answer)
        app.router.add_post("/{project:.*}/models/{vertex}:streamRawPredict", self._answer)
        app.router.add_post("/v1beta/models/{gemini}:countTokens", self._count_tokens)
        for path, wire in ROUTES.items():
            app.router.add_post(path, partial(self._answer_other, wire))
        self.runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.port = self.runner.addresses[0][1]
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    async def _stop(self):
        await self.runner.cleanup()
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}  # replies whose clients have left
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    async def _count_tokens(self, http):
        return web.json_response({"input_tokens": len(await http.read()) // 4})

    async def _answer(self, http):
        raw = await http.read()
        request = Request(json.loads(raw), len(raw), {name.lower(): value for name, value in http.headers.items()})
        body = request.body
        cloud = http.match_info.get("bedrock") or http.match_info.get("vertex")
        if cloud:
            body.update(model=next(model for model in self.prices if model in cloud), stream=True)
        if self.keep_requests:
            self.requests.append(request)
        offered = http.headers.get("x-api-key") or http.headers.get("authorization", "").removeprefix("Bearer ")
        if offered != self.key and not cloud:
            reply = Failure(401, "invalid x-api-key")
        elif body.get("thinking", {}).get("budget_tokens", 0) >= body["max_tokens"]:
            reply = Failure(400, "max_tokens must be greater than thinking.budget_tokens")
        else:
            reply = self.script(request)
        if isinstance(reply, Failure):
            kind = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}.get(reply.status)
            error = {"type": "error", "error": {"type": kind or "invalid_request_error", "message": reply.message}}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        message = self._message(request, reply)
        # Bedrock's profiles for one geography, such as us.anthropic.…, cost a tenth more than its global one.
        regional = not http.match_info.get("bedrock", "global.").startswith("global.")
        self._charge(body["model"], message["usage"], 1.1 if regional else 1)
        if body.get("stream"):
            return await self._stream(http, message, reply)
        return await _whole(http, message, reply)

    async def _answer_other(self, wire, http):
        raw = await http.read()
        body, headers = json.loads(raw), {name.lower(): value for name, value in http.headers.items()}
        request = Request(wire.read(body, http), len(raw), headers, body)
        if self.keep_requests:
            self.requests.append(request)
        has_key = headers.get(wire.key_header, "").removeprefix("Bearer ") == OTHER_KEYS[wire.key_header]
        if not has_key:
            reply = Failure(401, "Incorrect API key provided")
        elif fault := wire.fault(body):
            reply = Failure(400, fault)
        else:
            reply = self.script(request)
        if isinstance(reply, Failure):
            return web.json_response(
                wire.error(reply.status, reply.message), status=reply.status, headers=reply.headers
            )
        message = self._message(request, reply)
        if not wire.writes_cache or message["model"] == OLDER_GPT:
            message["usage"]["input_tokens"] += message["usage"].pop("cache_creation_input_tokens", 0)
        self._charge(message["model"], message["usage"], wire.surcharge(body))
        if request.body["stream"]:
            return await _send(http, reply, *wire.events(message, body), wire.error(503, "Busy"))
        return await _whole(http, wire.whole(message, body), reply)

    def _message(self, request, reply):
        self.calls += 1
        limit = request.body["max_tokens"]
        content = [
            {**block, "id": f"toolu_{self.calls}_{index}"} if block["type"] == "tool_use" else block
            for index, block in enumerate(reply.content)
        ]
        stop = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return {
            "id": f"msg_{self.calls}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": "max_tokens" if reply.output_tokens > limit else stop,
            "stop_sequence": None,
            "usage": {**(reply.usage or self.count(request)), "output_tokens": min(reply.output_tokens, limit)},
        }

    async def _stream(self, http, message, reply):
        first, *middle, delta, stop = _events(message)
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
        return await _send(http, reply, first, middle, [delta, stop], error)


async def _whole(http, body, reply):
    await _pause(reply)
    if reply.cut and http.transport:
        http.transport.abort()
    return web.json_response(body)


async def _send(http, reply, first, middle, last, error):
    bedrock = "bedrock" in http.match_info
    kind, encode = ("application/vnd.amazon.eventstream", _aws_frame) if bedrock else ("text/event-stream", sse)
    response = web.StreamResponse(headers={"content-type": kind})
    try:
        await response.prepare(http)
        await response.write(encode(first))
        await _pause(reply)
        await response.write(b"".join(map(encode, middle)))
        if reply.cut:
            await asyncio.sleep(0.01)
            if http.transport:
                http.transport.close()
        else:
            await response.write(b"".join(map(encode, [error] if reply.error_event else last)))
    except ConnectionError:
        pass
    return response


async def _pause(reply):
    await asyncio.sleep(reply.delay_sec)
    while reply.hold and not reply.hold.is_set():
        await asyncio.sleep(0.001)


def _events(message):
    opening = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, kind, key, text = {**block, "input": {}}, "input_json", "partial_json", json.dumps(block["input"])
        else:
            empty, kind, key, text = {**block, "text": ""}, "text", "text", block["text"]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for part in (text[: len(text) // 2], text[len(text) // 2 :]):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", key: part}}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _aws_frame(event):
    names = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + b"\x07" + struct.pack(">H", len(v)) + v for k, v in names.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
