"""Works out from the options which provider is meant, at which URLs, and which key each may see."""

import ipaddress
import os
import re
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit

from copb.errors import InputError
from copb.llm.options import LlmOptions
from copb.llm.providers import COMPATIBLE, PROVIDERS, Provider

OTHER_KEY_VARIABLE = "COPB_API_KEY"
_PATHS = {"openai": "/chat/completions", "anthropic": "/messages"}
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".svc", ".home.arpa")


@dataclass(frozen=True)
class Destination:
    model: str
    provider: Provider
    urls: tuple[SplitResult, ...]
    """Where requests are posted. Empty for a caller's function, or batch files for no known provider."""
    paid: bool

    @classmethod
    def of(cls, options: LlmOptions) -> "Destination":
        model = options.llm or ""
        given = [_checked_url(text) for text in dict.fromkeys(options.base_urls)]
        provider = _provider(options, given)
        if not given and provider.base_url and options.complete is None:
            given = [urlsplit(provider.base_url)]
        if not given and options.complete is None and options.batch is None:
            raise InputError(f"--llm {model} needs --base-url, such as http://127.0.0.1:8080/v1")
        if provider.protocol != "openai" and (options.batch is not None or options.complete is not None):
            raise InputError(f"batch files and complete= use OpenAI's format, which {provider.name} does not")
        if options.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", options.api_key_env):
            raise InputError("--api-key-env takes the upper-case name of an environment variable, not a key")
        if options.input_price is not None:
            paid = bool(options.input_price or options.output_price)
        else:
            paid = provider.paid or (provider is COMPATIBLE and not all(map(is_private, given)))
        return cls(model, provider, tuple(_request_url(url, provider) for url in given), paid)

    @property
    def is_providers_own(self) -> bool:
        return bool(self.urls) and all(_belongs(url, self.provider) for url in self.urls)

    def key_variable(self, url: SplitResult, options: LlmOptions) -> str:
        """A provider's key goes only to its own hosts, and only over TLS."""
        own = self.provider.key_variable if url.scheme == "https" and _belongs(url, self.provider) else None
        return options.api_key_env or own or OTHER_KEY_VARIABLE


def read_key(variable: str) -> str:
    """The key, or "" where the server may need none."""
    key = os.environ.get(variable, "").strip()
    if not key and variable != OTHER_KEY_VARIABLE:
        raise InputError(f"the environment variable {variable} must hold the API key, and is not set")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key in {variable} holds a line break or another character that no key has")
    return key


def keys_in_environment() -> list[str]:
    """Those that a caller's own client is likely to use, and so to put in its errors."""
    return [key.strip() for name, key in os.environ.items() if name.endswith("_API_KEY")]


def is_private(url: SplitResult) -> bool:
    host = url.hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)


def _checked_url(text: str) -> SplitResult:
    # A URL shows in errors and in the list of processes.
    if re.search(r"^[^?]*@|[?&][\w-]*(key|token|secret|password)=", text, re.IGNORECASE):
        raise InputError(f"--base-url holds a password or key: put that in {OTHER_KEY_VARIABLE} instead")
    try:
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise InputError(f"--base-url {text}: expected a URL such as http://127.0.0.1:8080/v1")


def _provider(options: LlmOptions, urls: list[SplitResult]) -> Provider:
    if options.provider:
        return PROVIDERS[options.provider]
    if options.complete is not None:
        return COMPATIBLE
    if not urls:
        named = (p for p in PROVIDERS.values() if p.models and re.match(p.models, options.llm or ""))
        return next(named, COMPATIBLE)
    names = {next((p for p in PROVIDERS.values() if _belongs(url, p)), COMPATIBLE).name for url in urls}
    if len(names) > 1 and any(PROVIDERS[name].paid for name in names):
        raise InputError(f"every --base-url must be of one provider, but found {' and '.join(sorted(names))}")
    return PROVIDERS[names.pop()] if len(names) == 1 else COMPATIBLE


def _belongs(url: SplitResult, provider: Provider) -> bool:
    names = (url.hostname or "", url.netloc)
    return provider.hosts is not None and any(re.fullmatch(provider.hosts, name) for name in names)


def _request_url(base: SplitResult, provider: Provider) -> SplitResult:
    ending = _PATHS[provider.protocol]
    path = base.path.rstrip("/").removesuffix(ending) or provider.default_path
    return base._replace(path=path + ending, fragment="")
