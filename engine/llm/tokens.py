"""Counts tokens before any reply has reported them."""

import threading
from collections.abc import Callable
from contextlib import suppress

from copb.llm.destination import Destination

BYTES_PER_TOKEN = 3.6
_VOCABULARY_WAIT_S = 3.0

TokenCounter = Callable[[str], float]


def token_counter(destination: Destination) -> TokenCounter:
    """tiktoken for the OpenAI models it knows; otherwise a ratio, so that a local model needs no download."""
    if not (destination.provider.uses_tiktoken and destination.is_providers_own):
        return _by_length
    import tiktoken

    loaded: list[tiktoken.Encoding] = []

    def load() -> None:
        with suppress(KeyError, OSError, ValueError):
            loaded.append(tiktoken.encoding_for_model(destination.model))

    # tiktoken downloads its vocabulary with no time limit, so it gets a thread that can be left behind.
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(_VOCABULARY_WAIT_S)
    return (lambda text: len(loaded[0].encode_ordinary(text))) if loaded else _by_length


def _by_length(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN
