"""`--auth`: lets in only the callers whom the API server vouches for."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from cachetools import LRUCache, TTLCache

from exporter.api.access_review import REVIEWED_PATH, Decision
from exporter.api.connection import ApiError

log = structlog.get_logger()

OPEN_ROUTES = ("/healthz", "/readyz")
ALLOWED_SECONDS, REFUSED_SECONDS = 60, 10
MOST_TOKENS = 1_024
MOST_WAITING = 32
_SECONDS_BETWEEN_REVIEWS = 0.05


def _token_of(request: web.Request) -> str:
    """Return the caller's token. A browser cannot be made to send a bearer token, but asks for a password.

    The user's name is ignored.
    """
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    token = credentials if scheme.lower() == "bearer" else ""
    if scheme.lower() == "basic":
        with suppress(ValueError):
            token = base64.b64decode(credentials).decode().partition(":")[2]
    return token.strip() if token.isascii() else ""


class _Lane:
    """One review at a time, at a bounded rate. Callers with one token share theirs."""

    def __init__(self, review: Callable[[str], Decision]) -> None:
        self._review, self._worker = review, ThreadPoolExecutor(1, "auth")
        self._waiting: dict[bytes, asyncio.Future[Decision]] = {}

    async def decide(self, key: bytes, token: str) -> Decision:
        if key not in self._waiting:
            if len(self._waiting) >= MOST_WAITING:
                raise web.HTTPTooManyRequests(text="too many tokens to check\n", headers={"Retry-After": "1"})
            self._waiting[key] = asyncio.get_running_loop().run_in_executor(self._worker, self._review, token)
            self._waiting[key].add_done_callback(lambda _: self._waiting.pop(key))
            self._worker.submit(time.sleep, _SECONDS_BETWEEN_REVIEWS)
        return await asyncio.shield(self._waiting[key])


class Guard:
    """Checks callers' tokens.

    Tokens that have been let in before have a cache and a lane of their own, so junk cannot crowd out a scrape.
    """

    def __init__(self, review: Callable[[str], Decision], clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._allowed_at: LRUCache[bytes, float] = LRUCache(MOST_TOKENS)
        self._refused: TTLCache[bytes, Decision] = TTLCache(MOST_TOKENS, REFUSED_SECONDS, clock)
        self._known, self._new = _Lane(review), _Lane(review)
        self._logged = ""

    async def decide(self, token: str) -> Decision:
        key = hashlib.sha256(token.encode()).digest()
        allowed_at = self._allowed_at.get(key)
        if allowed_at is not None and self._clock() - allowed_at < ALLOWED_SECONDS:
            return Decision.ALLOWED
        if refusal := self._refused.get(key):
            return refusal
        try:
            decision = await (self._new if allowed_at is None else self._known).decide(key, token)
        except ApiError as error:
            if self._logged != str(error):
                log.warning(f"requests are refused, because their tokens cannot be checked: {error}")
            self._logged = str(error)
            raise web.HTTPServiceUnavailable(text="the API server cannot check the token\n") from None
        self._logged = ""
        if decision is Decision.ALLOWED:
            self._allowed_at[key] = self._clock()
        else:
            self._allowed_at.pop(key, None)
            self._refused[key] = decision
        return decision

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in OPEN_ROUTES:
            decision = await self.decide(token) if (token := _token_of(request)) else Decision.UNAUTHENTICATED
            if decision is Decision.FORBIDDEN:
                raise web.HTTPForbidden(text=f"the caller is not allowed to get the non-resource URL {REVIEWED_PATH}\n")
            if decision is not Decision.ALLOWED:
                challenges = [
                    ("WWW-Authenticate", f'{scheme} realm="capacity-exporter"') for scheme in ("Bearer", "Basic")
                ]
                text = "send a Kubernetes token, as a bearer token or as the password\n"
                raise web.HTTPUnauthorized(text=text, headers=challenges)
        return await handler(request)
