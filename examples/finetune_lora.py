"""Fine-tunes rank-8 LoRA adapters of SmolLM2 on a small text, over a base of 4-bit weights.

By default the text is from the reference manual that ships with Python.
"""

import argparse
import random
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import peft
import penlight
import torch
from penlight.exporting import round_frozen_weights
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 128
HELD_OUT = 8


def read_passages(text: str) -> list[torch.Tensor]:
    """Batches of one passage each, shuffled, with none twice."""
    paragraphs = dict.fromkeys(text.split("\n\n"))
    tokens = AutoTokenizer.from_pretrained(MODEL)("\n\n".join(paragraphs), verbose=False).input_ids
    starts = range(0, len(tokens) - LENGTH + 1, LENGTH)
    return [torch.tensor([tokens[i : i + LENGTH]]) for i in random.sample(starts, len(starts))]


@torch.no_grad()
def loss_in_pytorch(model: torch.nn.Module, passages: list[torch.Tensor]) -> float:
    return float(np.mean([model.eval()(input_ids=x, labels=x).loss for x in passages]))


class LossOnly(torch.nn.Module):
    """The logits would be 25 MB of output that training has no use for."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = self.model(input_ids=tokens, labels=tokens, use_cache=False).loss
        return loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="a UTF-8 file to learn from")
    parser.add_argument("--out", type=Path, default=Path("build/finetune_lora"))
    parser.add_argument("--quantize", choices=["int4", "int8"], default="int4")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    torch.manual_seed(0)
    text = options.text.read_text("utf-8") if options.text else "\n\n".join(topics.values())
    passages = read_passages(text)
    if len(passages) <= HELD_OUT:
        parser.error(f"expected a text of {(HELD_OUT + 1) * LENGTH} tokens or more")
    test, train = passages[:HELD_OUT], passages[HELD_OUT:]

    # At the desk.
    base = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    print(f"held-out loss with float32 weights: {loss_in_pytorch(base, test):.4f}")
    adapters = peft.LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"])
    model = LossOnly(peft.get_peft_model(base, adapters)).eval()
    path = options.out / "model.pt2"
    penlight.export(model, train[0], path, dynamic_shapes={}, quantize=options.quantize)
    print(f"{path} has {path.stat().st_size / 1e6:.0f} MB")

    # On the device.
    module = penlight.TrainingModule.load(path)
    optimizer = penlight.AdamW(module.named_parameters(), lr=1e-3)
    for step in range(options.steps + 1):
        if step % 25 == 0 or step == options.steps:
            loss = np.mean([module.forward(tokens)[0] for tokens in test])
            print(f"held-out loss with {options.quantize} weights after {step} steps: {loss:.4f}")
        if step < options.steps:
            module.step(optimizer, train[step % len(train)])
    module.save_weights(options.out / "trained.safetensors", changing_only=True)

    # Back at the desk: an adapter in PEFT's format, over the same rounded base.
    model.load_state_dict(load_file(options.out / "trained.safetensors"), strict=False)
    model.model.save_pretrained(options.out / "adapter")  # type: ignore[operator]
    base = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
    round_frozen_weights(base, options.quantize)
    tuned = peft.PeftModel.from_pretrained(base, options.out / "adapter")
    print(f"held-out loss of that adapter in PEFT: {loss_in_pytorch(tuned, test):.4f}")


if __name__ == "__main__":
    main()
