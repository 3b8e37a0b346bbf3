import pytest
import tiktoken

from copb.llm import endpoints, gate, live


@pytest.fixture(autouse=True)
def no_keys_or_downloads(monkeypatch):
    def offline(model):
        raise ConnectionError("tests have no network")

    monkeypatch.setattr(tiktoken, "encoding_for_model", offline)
    for name in ("COPB", "OPENAI", "AZURE_OPENAI", "ANTHROPIC", "OPENROUTER", "DEEPSEEK"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not pass for a slow server."""
    monkeypatch.setattr(gate, "_SCOUTING_S", 60.0)
    monkeypatch.setattr(live, "_DRAIN_BOUNDS_S", (60.0, 60.0))


@pytest.fixture
def hurried(monkeypatch):
    """Shortens the waits between attempts."""
    monkeypatch.setattr(live, "_FIRST_BACKOFF_S", 0.001)
    monkeypatch.setattr(live, "_LONGEST_BACKOFF_S", 0.005)
    monkeypatch.setattr(live, "_TICK_S", 0.005)
    monkeypatch.setattr(endpoints, "_FIRST_REST_S", 0.002)
    monkeypatch.setattr(endpoints, "_LONGEST_REST_S", 0.01)
