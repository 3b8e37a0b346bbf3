"""Carries one request body to a model: over HTTP, or through the caller's own function."""

import errno
import inspect
import urllib.request
from collections.abc import Mapping
from typing import Protocol
from urllib.parse import SplitResult

import aiohttp
import msgspec
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from copb.errors import InputError
from copb.llm.bodies import Pieces
from copb.llm.destination import Destination, is_private, keys_in_environment, read_key
from copb.llm.faults import NOT_BILLED, Cause, Fault
from copb.llm.options import Completion, LlmOptions
from copb.llm.replies import KEY_BLOT, Reply, blotted, fault_of, read_reply

_CONNECT_TIMEOUT_S = 30.0
# Stand-ins such as "none" are also ordinary words, which a reply must keep.
_SHORTEST_REAL_KEY = 16


class Transport(Protocol):
    name: str
    advice_if_denied: str

    async def send(self, body: Pieces) -> tuple[Reply, Mapping[str, str]]:
        """The reply and its headers. Raises Fault."""

    async def close(self) -> None: ...


class _Payload(aiohttp.Payload):
    _autoclose = True  # spares aiohttp the closing of it

    def __init__(self, body: Pieces) -> None:
        super().__init__(body, content_type="application/json")
        self._size = sum(map(len, body))

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._value).decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        await writer.write(b"".join(self._value))


class HttpTransport:
    def __init__(self, url: SplitResult, destination: Destination, options: LlmOptions) -> None:
        provider, key_variable = destination.provider, destination.key_variable(url, options)
        self.name = f"{url.scheme}://{url.netloc}"
        self.advice_if_denied = (
            f"Check --llm, --base-url, the key in {key_variable} and the account's credit."
        )
        self._url = URL(url.geturl())
        self._protocol = provider.protocol
        self._key = read_key(key_variable)
        # Looked up once: aiohttp's trust_env would do it in a thread for every request.
        is_direct = is_private(url) or urllib.request.proxy_bypass(url.netloc)
        self._proxy = None if is_direct else urllib.request.getproxies().get(url.scheme)
        self._headers = {"Content-Type": "application/json", **provider.headers}
        if self._key:
            self._headers[provider.key_header] = provider.key_prefix + self._key
        self._session: aiohttp.ClientSession | None = None

    async def send(self, body: Pieces) -> tuple[Reply, Mapping[str, str]]:
        session = self._session or self._open()
        try:
            # A redirect could carry the key to another host.
            async with session.post(
                self._url, data=_Payload(body), allow_redirects=False, proxy=self._proxy
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise self._connection_fault(error) from None
        if len(self._key) >= _SHORTEST_REAL_KEY:  # even a usable reply may echo it, and is journalled
            content = content.replace(self._key.encode(), KEY_BLOT.encode())
        headers = response.headers
        return read_reply(self._protocol, response.status, headers, content, (self._key,)), headers

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        # The gate bounds connections and watches for stalls, so aiohttp needs no pool limit or timer.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=self._headers,
        )
        return self._session

    def _connection_fault(self, error: Exception) -> Fault:
        if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
            return Fault(Cause.NO_DESCRIPTORS, "too few file descriptors: raise `ulimit -n`", NOT_BILLED)
        if isinstance(error, aiohttp.ClientConnectorError):
            return Fault(Cause.UNREACHABLE, f"cannot connect ({error.os_error})", NOT_BILLED)
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return Fault(Cause.UNREACHABLE, "cannot connect (timed out)", NOT_BILLED)
        return Fault(Cause.CONNECTION_LOST, f"the connection broke ({type(error).__name__})")


class FunctionTransport:
    name = "the completion function"
    advice_if_denied = "Check its model, its key and the account's credit."

    def __init__(self, complete: Completion) -> None:
        self._complete = complete
        self._keys = keys_in_environment()

    async def send(self, body: Pieces) -> tuple[Reply, Mapping[str, str]]:
        try:
            pending = self._complete(msgspec.json.decode(b"".join(body)))
            response = await pending if inspect.isawaitable(pending) else None
        except Exception as error:
            # The openai, anthropic and litellm clients all put the status and response on their errors.
            status = getattr(error, "status_code", None)
            headers = getattr(getattr(error, "response", None), "headers", None) or {}
            text = f"{type(error).__name__}: {error}"
            if isinstance(status, int):
                raise fault_of(status, headers, text, self._keys) from error
            raise Fault(Cause.UNREACHABLE, blotted(text, self._keys)) from error
        if isinstance(response, str):
            return Reply(response, None, None), {}
        fields = response.model_dump() if hasattr(response, "model_dump") else response
        if not isinstance(fields, dict) or not fields.keys() & {"choices", "error"}:
            raise InputError("complete= must be async, and return the reply's text or an OpenAI response")
        return read_reply("openai", 200, {}, msgspec.json.encode(fields, enc_hook=str), self._keys), {}

    async def close(self) -> None:
        pass
