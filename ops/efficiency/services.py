"""What stands in for the model service and for GPUs. Both take their time on the benchmark's clock."""

import asyncio
import os
import time
import traceback
from collections import Counter
from contextlib import closing

import msgspec
from aiohttp import web

from eat.waiting import first_of
from ops.efficiency.cache import Cache
from ops.efficiency.profiles import FIRST_TOKEN_SEC, TOKENS_PER_SEC
from tests.support.model_server import ModelServer, Request, say


class Services(ModelServer):
    def __init__(self, script, clock, device_socket):
        super().__init__(script)
        self._clock, self._device_socket, self._cache = clock, device_socket, Cache()
        self.tokens, self.renewals = Counter(), 0
        self.jobs = []
        """Each job's device, start and end, as the job itself gave them."""

    async def _start(self):
        await super()._start()
        await asyncio.start_unix_server(self._hold_device, self._device_socket)

    async def _hold_device(self, reader, writer):
        with closing(writer):
            seconds, device = (await reader.readline()).decode().split()
            began = time.time()
            await first_of(self._clock.sleep(float(seconds)), reader.read())  # A job that is killed hangs up.
            self.jobs.append((device, began, time.time()))
            writer.write(b"!")

    async def _answer(self, http):
        try:
            return await self._bill_and_reply(http)
        except Exception:  # noqa: BLE001
            # The harness would take a fault in the script for an outage, and wait it out for ever.
            traceback.print_exc()
            os._exit(1)

    async def _bill_and_reply(self, http):
        raw = await http.read()
        request = Request(msgspec.json.decode(raw), len(raw), {})
        usage = self._cache.use(request.body, time.time(), FIRST_TOKEN_SEC)
        is_renewal = request.body["max_tokens"] == 0
        reply = say("") if is_renewal else self.script(request)
        reply.usage = usage
        message = self._message(request, reply)
        self._charge(request.body["model"], message["usage"])
        self.tokens.update(
            usage["cache_creation"], read=usage["cache_read_input_tokens"], output=message["usage"]["output_tokens"]
        )
        if is_renewal:
            assert not request.body["stream"] and request.body.get("thinking", {}).get("type") != "enabled"
            self.renewals += 1
            return web.json_response({**message, "content": []})
        await self._clock.sleep(FIRST_TOKEN_SEC + reply.output_tokens / TOKENS_PER_SEC, idlers=2)  # Sandbox and request
        return await self._stream(http, message, reply)
