"""The gateway: a streaming reverse proxy that alone holds the real keys."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from eat.errors import CannotGoOn
from eat.gateway.account import Account
from eat.gateway.formats import find_route
from eat.gateway.health import Health
from eat.gateway.ledger import Grant, Ledger, Quote, affordable
from eat.gateway.payment import Key
from eat.gateway.prices import Prices, Tariff, UnknownModel
from eat.gateway.providers import PROVIDERS, Provider
from eat.gateway.reply import Reply
from eat.gateway.request import Request, Unbounded
from eat.gateway.transcript import Transcript
from eat.gateway.upstream import Upstream, refusal
from eat.journal.events import Notice, Usage
from eat.redact import new_token
from eat.sandbox.base import Service

MAX_REQUEST_BYTES = 32 << 20  # The Messages API's own limit
TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=900)
OUT_OF_MONEY = "EAT: the budget for this role has run out. Its tree will be committed and judged as it stands."
SERVED = "EAT: only POSTs to Messages, Chat Completions, Responses and Gemini's generateContent are served."


class _Payer(Account):
    known_bytes = known_tokens = 0
    is_open = True


class _Call(NamedTuple):
    http: web.Request
    payer: _Payer
    upstream: Upstream
    request: Request
    tariff: Tariff

    def quote(self) -> Quote:
        return self.request.quote(self.tariff, self.payer.known_bytes, self.payer.known_tokens)

    def is_wanted(self) -> bool:
        return self.payer.is_open and self.http.transport is not None and not self.http.transport.is_closing()


class Gateway:
    def __init__(self, keys: Mapping[Provider, Key], ledger: Ledger, prices: Prices, health: Health) -> None:
        self.ledger, self.prices, self.health = ledger, prices, health
        self._keys = keys
        self._payers: dict[str, _Payer] = {}
        self._calls: set[asyncio.Task[Any]] = set()
        self._overcharging: set[str] = set()

    async def start(self) -> None:
        self._client = aiohttp.ClientSession(
            timeout=TIMEOUT, connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        self._upstreams = {p: Upstream(p, key, self._client, self.health.of(p)) for p, key in self._keys.items()}
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle)
        # Cancelling the handler drops a queued call as soon as its client leaves.
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1, read_bufsize=1 << 20
        )
        await self._runner.setup()

    async def close(self, patience_sec: float) -> None:
        try:
            if self._calls:
                await asyncio.wait(self._calls, timeout=patience_sec)
        finally:
            for call in self._calls:
                call.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
            await self._runner.cleanup()
            await self._client.close()

    @asynccontextmanager
    async def account(
        self, payer: str, transcript: Transcript, *, reports_usage: bool = True
    ) -> AsyncIterator[Account]:
        token = new_token()
        account = self._payers[token] = _Payer(payer, transcript)
        account.env = {provider.key_variable: token for provider in self._keys}
        urls = {provider.url_variable: "http://127.0.0.1:{port}" + provider.url_path for provider in self._keys}
        account.services = [Service(urls, self.serve)]
        try:
            yield account
        finally:
            account.is_open = False
            del self._payers[token]

    async def serve(self, listener: socket.socket) -> asyncio.Server:
        assert self._runner.server is not None
        return await asyncio.get_running_loop().create_server(self._runner.server, sock=listener)

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        offered = [
            http.headers.get(name, "").removeprefix(scheme) for name, scheme in (p.key_header for p in PROVIDERS)
        ]
        payer = next(filter(None, map(self._payers.get, [*offered, http.query.get("key", "")])), None)
        if payer is None:
            return refusal(401, "EAT: this is no role's token. Use the API key of your environment.")
        payer.calls_open += 1
        try:
            response = await self._answer(http, payer)
        finally:
            payer.calls_open -= 1
            payer.last_active = time.monotonic()
        if not response.prepared:  # A stream has its own, which may come in an event.
            payer.last_status = response.status
        return response

    async def _answer(self, http: web.Request, payer: _Payer) -> web.StreamResponse:
        if http.method != "POST" or not (found := find_route(http.path)):
            return refusal(404, SERVED)
        route, model = found
        if not (upstream := self._upstreams.get(route.provider)):
            return refusal(404, f"EAT: this run has no {route.provider.key_variable} to serve that with.")
        body = await http.read()
        try:
            request, state = route.request(body, model), self.ledger.state
            if request.web and not state.task.reads_web(state.settings.allow_hosts):
                payer.refuse_connection(request.web, self.ledger.journal)
                return refusal(400, f"EAT: this run may not read the web, so `{request.web}` can't be used.")
            if route.is_free:
                return await upstream.count(http, body)
            await upstream.health.wait()
            tariff = self.prices.at(route.provider, request.model)
            return await self._admit(_Call(http, payer, upstream, request, tariff))
        except (Unbounded, UnknownModel) as error:
            return refusal(400, f"EAT: {error}")
        except CannotGoOn as error:
            return refusal(503, f"EAT: {error}")

    async def _admit(self, call: _Call) -> web.StreamResponse:
        payer, request, quote = call.payer, call.request, call.quote()
        grant = await self.ledger.reserve(payer.payer, quote, call.is_wanted)
        if not request.searches:
            payer.next_input_usd, payer.next_worst_usd = quote.likely_input_usd, quote.worst_input_usd
            payer.refused_at = None if grant or not call.is_wanted() else payer.refused_at or time.monotonic()
        if grant is None:
            return refusal(402, OUT_OF_MONEY)
        payer.sent_at, payer.renew = time.monotonic(), partial(self._renew, call)
        return await self._see_through(call, grant)

    async def _renew(self, call: _Call) -> None:
        """It only saves money, so it never waits and is never booked as a refusal."""
        quote, renewal, payer = call.quote()._replace(max_tokens=1), call.request.renewal(), call.payer.payer
        if renewal and not call.upstream.health.is_down and affordable(self.ledger.state, payer, quote):
            grant = self.ledger.hold(payer, quote.model, quote.worst_input_usd)
            await self._see_through(call._replace(request=renewal), grant)

    async def _see_through(self, call: _Call, grant: Grant) -> web.StreamResponse:
        # A task of its own, so that the reply is read for its usage whatever becomes of the worker.
        task = asyncio.create_task(self._forward(call, grant))
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        return await asyncio.shield(task)

    async def _forward(self, call: _Call, grant: Grant) -> web.StreamResponse:
        reply = call.request.new_reply()
        try:
            return await call.upstream.call(call.http, call.request.encode(call.tariff, grant.max_tokens), reply)
        finally:
            call.payer.last_status = reply.unbilled or 200
            # A reply that is paid for reaches its client even on a full disk. The run stops at its next event.
            with suppress(CannotGoOn, OSError):
                # A server that doesn't count reports zeros.
                if reply.complete and (reply.usage != Usage() or not grant.usd):
                    self._book(call, grant, reply)
                elif reply.unbilled is None:
                    self.ledger.write_off(grant.call)
                else:
                    self.ledger.release(grant, reply.unbilled)

    def _book(self, call: _Call, grant: Grant, reply: Reply) -> None:
        payer, model = call.payer, call.tariff.model
        self.ledger.settle(grant, usd := reply.cost(call.tariff), reply.usage)
        if usd > grant.usd and reply.usage.output > grant.max_tokens and model not in self._overcharging:
            self._overcharging.add(model)
            self.ledger.journal.append(
                Notice(f"The server of {model} went past its limit on output, so its last calls can pass the budget.")
            )
        first = not payer.known_bytes
        payer.known_bytes, payer.known_tokens = call.request.size, reply.usage.context
        if grant.max_tokens:  # A renewal says nothing new.
            payer.cut_short = grant.max_tokens <= reply.usage.output < call.request.max_tokens
            for role, content in (*call.request.news(first=first), ("assistant", reply.content)):
                payer.transcript.add(role, content, grant.call)
