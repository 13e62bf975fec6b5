"""The gateway's side of one model service: sending with the real key, and passing the answer back."""

import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from eat.errors import CannotGoOn
from eat.gateway.health import Health, reset_in, true_status
from eat.gateway.payment import Key
from eat.gateway.providers import Provider
from eat.gateway.reply import Reply
from eat.redact import Redactor

SENT_HEADERS = ("user-agent", "x-stainless-")
SENT_QUERY = {("beta", "true"), ("alt", "sse")}
RETURNED_HEADERS = (
    *("anthropic-ratelimit-", "x-ratelimit-", "content-type", "request-id", "x-request-id"),
    *("retry-after", "x-should-retry"),
)
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 404: "not_found_error"}
TIMEOUTS = (504, 524)
"""A proxy on the way stopped waiting, and the model behind it may have finished, and billed."""
NEVER_SENT = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError


class Upstream:
    def __init__(self, provider: Provider, key: Key, client: aiohttp.ClientSession, health: Health) -> None:
        self.provider, self.health = provider, health
        self._url, self._secret, self._client = URL(key.url), key.secret, client
        self._redact = Redactor([key.secret])
        direct = urllib.request.proxy_bypass(self._url.host or "")
        self._proxy = None if direct else urllib.request.getproxies().get(self._url.scheme)

    async def count(self, http: web.Request, body: bytes) -> web.StreamResponse:
        try:
            async with self._send(http, body) as answer:
                return _copy(answer, self._redact(await answer.read()))
        except (aiohttp.ClientError, TimeoutError) as error:
            return self._no_answer(error)

    async def call(self, http: web.Request, body: bytes, reply: Reply) -> web.StreamResponse:
        """What the ledger needs to know is left in `reply`, even if this is cancelled."""
        try:
            async with self._send(http, body) as answer:
                if answer.status >= 300:
                    return await self._turned_away(answer, reply)
                if answer.content_type == "text/event-stream":
                    response = await _relay(http, answer, reply)
                else:
                    reply.feed_json(body := await answer.read())
                    response = _copy(answer, body)
        except (aiohttp.ClientError, TimeoutError) as error:
            reply.unbilled = 0 if isinstance(error, NEVER_SENT) else reply.unbilled
            self.health.failed(None, str(error))
            return self._no_answer(error)
        if reply.error or not reply.complete:
            # Such a call is booked at its worst case, so retries must slow down as they do after an HTTP error.
            with suppress(CannotGoOn):
                self.health.failed(*reply.error or (502, "the reply ended without its usage"))
        else:
            self.health.succeeded()
        return response

    async def _turned_away(self, answer: aiohttp.ClientResponse, reply: Reply) -> web.Response:
        reply.unbilled = None if answer.status in TIMEOUTS else answer.status
        body = self._redact(await answer.read())  # An error can quote the key that it refuses.
        message, response = body.decode(errors="replace"), _copy(answer, body)
        response.set_status(true_status(answer.status, message))
        self.health.failed(response.status, message, reset_in(answer.headers))
        return response

    def _send(self, http: web.Request, body: bytes) -> Any:
        provider, (name, scheme) = self.provider, self.provider.key_header
        headers = {**dict(provider.default_headers), **_pick(http.headers, (*SENT_HEADERS, *provider.headers))}
        headers |= {name: scheme + self._secret, "content-type": "application/json", "accept-encoding": "identity"}
        url = self._url.with_path(self._url.path.rstrip("/") + http.path.removeprefix(provider.url_path))
        url = url.with_query({**self._url.query, **dict(SENT_QUERY & set(http.query.items()))})
        return self._client.post(url, data=body, headers=headers, proxy=self._proxy, allow_redirects=False)

    def _no_answer(self, error: Exception) -> web.Response:
        return refusal(502, f"EAT: the model service did not answer: {self._redact.text(str(error))}")


async def _relay(http: web.Request, answer: aiohttp.ClientResponse, reply: Reply) -> web.StreamResponse:
    response = web.StreamResponse(headers=_pick(answer.headers, RETURNED_HEADERS))

    async def pass_on(chunk: bytes) -> None:
        if lines := reply.feed(chunk):
            with suppress(ConnectionError, RuntimeError):
                await response.write(lines)

    with suppress(ConnectionError):
        await response.prepare(http)
    try:
        async for chunk in answer.content.iter_any():
            await pass_on(chunk)
    except (aiohttp.ClientError, TimeoutError):
        if http.transport:
            http.transport.close()  # The client must see a cut stream as cut, and not as ended.
    await pass_on(b"\n")  # The last line may lack its end.
    return response


def _copy(answer: aiohttp.ClientResponse, body: bytes) -> web.Response:
    return web.Response(status=answer.status, body=body, headers=_pick(answer.headers, RETURNED_HEADERS))


def _pick(headers: Mapping[str, str], prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower().startswith(prefixes)}


def refusal(status: int, message: str) -> web.Response:
    """In a shape that the clients of every format can read."""
    error = {"type": ERROR_TYPES.get(status, "api_error"), "code": status, "message": message}
    headers = {"x-should-retry": "false"} if status < 500 else {}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
