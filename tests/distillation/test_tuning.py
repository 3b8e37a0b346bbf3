"""A few real steps of LoRA on the CPU."""

import importlib
import json
import os
import sys
from pathlib import Path

import pytest

from copb.distillation.dataset import Example, Message
from copb.distillation.options import TuningOptions
from copb.errors import InputError

MODEL = os.environ.get("COPB_TEST_MODEL")
pytestmark = pytest.mark.skipif(not MODEL, reason="COPB_TEST_MODEL does not name a Hugging Face chat model")
CHATS = [
    [("system", "You plan a day."), ("user", question), ("assistant", answer)]
    for question, answer in (
        ("Now: 00:00.", '{"intention": "sleep", "minutes": 410}'),
        ("So far: sleep to 06:50. Now: 06:50.", '{"intention": "home"}'),
    )
]


@pytest.fixture(scope="module")
def tuning():
    with pytest.MonkeyPatch.context() as patch:
        # transformers imports Hugging Face's `kernels`, which this checkout's folder of that name would hide.
        patch.setattr(sys, "path", [at for at in sys.path if Path(at).resolve() != Path(__file__).parents[2]])
        pytest.importorskip("peft")
        return importlib.import_module("copb.distillation.tuning")


@pytest.fixture
def dataset(tmp_path):
    lines = [
        json.dumps({"messages": [{"role": role, "content": text} for role, text in chat]}) for chat in CHATS
    ]
    for name in ("train.jsonl", "validation.jsonl"):
        (tmp_path / name).write_text("\n".join(lines))
    return tmp_path


def test_the_loss_is_that_of_the_answers_alone(tuning):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    examples = [tuning.tokenise(tokenizer, Example([Message(*turn) for turn in chat])) for chat in CHATS]
    assert tokenizer.decode(examples[0].answer).startswith(CHATS[0][2][1] + tokenizer.eos_token)

    def plain(prompt, answer):
        labels = torch.tensor([[-100] * len(prompt) + answer])
        return model(torch.tensor([prompt + answer]), labels=labels).loss * len(answer)

    weight = model.model.layers[0].self_attn.k_proj.weight
    expected, together = sum(plain(*example) for example in examples), tuning.answer_loss(model, examples)
    assert together.item() == pytest.approx(expected.item(), rel=1e-3)
    assert tuning.answer_loss(model, examples[:1]).item() == pytest.approx(
        plain(*examples[0]).item(), rel=1e-3
    )
    gradients = [torch.autograd.grad(loss, weight)[0] for loss in (expected, together)]
    assert torch.allclose(*gradients, atol=1e-2 * gradients[0].abs().max())


def test_a_few_steps_lower_the_loss_and_leave_an_adapter(tuning, dataset):
    tuned = tuning.fine_tune(dataset, MODEL, dataset / "out", TuningOptions(epochs=3, learning_rate=1e-3))
    assert tuned.steps == 3
    assert tuned.loss_after < 0.8 * tuned.loss_before
    assert (dataset / "out" / "adapter_model.safetensors").is_file()


def test_a_folder_that_is_no_model_is_refused(tuning, dataset):
    with pytest.raises(InputError, match="--model"):
        tuning.fine_tune(dataset, str(dataset), dataset / "out", TuningOptions())
    assert not (dataset / "out").exists()
