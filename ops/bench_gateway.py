"""Time that the gateway adds to the first byte of a reply to a 400 KB request.

    ops/sealed.sh python -m ops.bench_gateway [--calls N] [--format NAME]... [--folder DIR]

The model server, the gateway and the client are three processes. Calls through the gateway alternate with direct ones.
The journal is written under DIR, since its fsync is part of the time. Exits 1 if a median is above the target.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

from tests.gateway.rig import Call, chat, gateway_to, gemini, message, responses
from tests.support.model_server import KEY, OLDER_GPT, OTHER_KEYS, ModelServer, say

REQUEST_BYTES, TARGET_MS, WARM_UP_CALLS = 400_000, 5, 20


def messages_turn(name: str, words: str, command: str, result: str) -> list[dict]:
    call = {"type": "tool_use", "id": name, "name": "A", "input": {"command": command}}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": words}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "content": result}]},
    ]


def chat_turn(name: str, words: str, command: str, result: str) -> list[dict]:
    call = {"id": name, "type": "function", "function": {"name": "A", "arguments": json.dumps({"command": command})}}
    return [
        {"role": "assistant", "content": words, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": [{"type": "text", "text": result}]},
    ]


def responses_turn(name: str, words: str, command: str, result: str) -> list[dict]:
    return [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]},
        {"type": "function_call", "call_id": name, "name": "A", "arguments": json.dumps({"command": command})},
        {"type": "function_call_output", "call_id": name, "output": [{"type": "input_text", "text": result}]},
    ]


def gemini_turn(name: str, words: str, command: str, result: str) -> list[dict]:
    return [
        {"role": "model", "parts": [{"text": words}, {"functionCall": {"name": "A", "args": {"command": command}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "A", "response": {"output": result}}}]},
    ]


SOURCE = Path(http.client.__file__).read_text()
OPENING, TOOLS = SOURCE[:8000], [{"name": name, "description": SOURCE[:2000]} for name in "ABCD"]
FORMATS = {
    "messages": (Call("/v1/messages", message(OPENING, stream=True, tools=TOOLS)), "messages", messages_turn),
    "chat": (
        chat(OPENING, model=OLDER_GPT, stream=True, tools=[{"function": tool} for tool in TOOLS]),
        "messages",
        chat_turn,
    ),
    "responses": (
        responses(OPENING, stream=True, tools=[{"type": "function", **tool} for tool in TOOLS]),
        "input",
        responses_turn,
    ),
    "gemini": (gemini(OPENING, stream=True, tools=[{"functionDeclarations": TOOLS}]), "contents", gemini_turn),
}


def conversation(name: str) -> tuple[str, bytes]:
    """A worker's request: many turns of tool calls, with results of about a kilobyte."""
    rng, ((path, body), field, turn) = random.Random(0), FORMATS[name]
    while len(data := json.dumps(body).encode()) < REQUEST_BYTES:
        text = SOURCE[rng.randrange(len(SOURCE) - 2000) :]
        body[field] += turn(f"call_{len(body[field])}", text[:150], text[:200], text[: rng.randint(200, 2000)])
    return path, data


def serve_model(pipe: Connection) -> None:
    with ModelServer(lambda request: say("Done.", delay_sec=0.005), keep_requests=False) as server:
        pipe.send((server.url, {"x-api-key": KEY, **OTHER_KEYS}))
        pipe.recv()


def serve_gateway(pipe: Connection, url: str, folder: Path) -> None:
    async def serve() -> None:
        async with gateway_to(url, folder, budget_usd=1e6) as rig:
            pipe.send((rig.url, {"x-api-key": rig.account.env["ANTHROPIC_API_KEY"]}))
            await asyncio.to_thread(pipe.recv)

    asyncio.run(serve())


def first_byte_ms(connection: http.client.HTTPConnection, keys: dict[str, str], path: str, body: bytes) -> float:
    began = time.perf_counter()
    connection.request("POST", path, body, {**keys, "content-type": "application/json"})
    response = connection.getresponse()
    response.read(1)
    elapsed = time.perf_counter() - began
    if not response.read() or response.status != 200:
        sys.exit(f"The call failed with status {response.status}.")
    time.sleep(0.005)  # The gateway books a call after its reply, and a worker doesn't call again at once.
    return elapsed * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--folder", default=".")
    parser.add_argument("--format", action="append", choices=FORMATS, dest="formats")
    options, load = parser.parse_args(), os.getloadavg()[0]
    servers, rows = [], {}

    def start(target, *arguments):
        ours, theirs = multiprocessing.Pipe()
        servers.append((multiprocessing.Process(target=target, args=(theirs, *arguments), daemon=True), ours))
        servers[-1][0].start()
        theirs.close()
        return ours.recv()

    with tempfile.TemporaryDirectory(prefix=".bench-", dir=options.folder) as folder:
        direct = start(serve_model)
        routes = direct, start(serve_gateway, direct[0], Path(folder))
        clients = [(http.client.HTTPConnection(urlsplit(url).netloc), key) for url, key in routes]
        for name in options.formats or FORMATS:
            call, count = conversation(name), WARM_UP_CALLS + options.calls
            rows[name] = [[first_byte_ms(*client, *call) for client in clients] for _ in range(count)][WARM_UP_CALLS:]
        for process, pipe in reversed(servers):
            pipe.send(None)
            process.join()
    print(f"{REQUEST_BYTES:,} bytes, {options.calls} pairs of calls, {os.cpu_count()} cores, load {load:.2f} at first")
    added = {name: [through - straight for straight, through in pairs] for name, pairs in rows.items()}
    for name, times in added.items():
        direct_ms, high_ms = median(straight for straight, _ in rows[name]), quantiles(times, n=10)[-1]
        print(f"{name:10} adds {median(times):5.2f} ms (90th percentile {high_ms:5.2f}) to a direct {direct_ms:5.2f}")
    print(f"{'target':10} adds {TARGET_MS:5.2f} ms")
    return int(max(map(median, added.values())) > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
