"""Fine-tunes all of a pretrained DistilBERT to classify short texts.

By default it learns which package of Python's standard library a docstring's first line is from.
"""

import argparse
import ast
import csv
import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import penlight
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased"
BATCH_SIZE = 16
Batch = dict[str, torch.Tensor]


def docstrings() -> Iterator[tuple[str, str]]:
    for package in ("asyncio", "email", "logging", "unittest"):
        for path in sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and (
                    text := ast.get_docstring(node)
                ):
                    yield text.partition("\n")[0], package


def read_csv(path: Path) -> list[tuple[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def make_batches(labelled: dict[str, str], classes: list[str]) -> list[Batch]:
    """Shuffled. Penlight compiles a step for each shape, so lengths are rounded up."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    texts = random.sample(list(labelled), len(labelled))
    batches = []
    for start in range(0, len(texts), BATCH_SIZE):
        part = texts[start : start + BATCH_SIZE]
        tokens = tokenizer(part, padding=True, truncation=True, pad_to_multiple_of=8)
        batch = {name: torch.tensor(tokens[name]) for name in ("input_ids", "attention_mask")}
        batches.append(batch | {"labels": torch.tensor([classes.index(labelled[t]) for t in part])})
    return batches


def accuracy(scores: list[torch.Tensor], batches: list[Batch]) -> str:
    labels = torch.cat([batch["labels"] for batch in batches])
    return f"{(torch.cat(scores).argmax(1) == labels).double().mean():.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a CSV file with the columns text and label")
    parser.add_argument("--out", type=Path, default=Path("build/finetune_distilbert"))
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    torch.manual_seed(0)
    labelled = dict(read_csv(options.data) if options.data else docstrings())
    classes = sorted(set(labelled.values()))
    batches = make_batches(labelled, classes)
    if len(batches) < 5:
        parser.error(f"expected more than {4 * BATCH_SIZE} texts, found {len(labelled)}")
    test, train = batches[: len(batches) // 5], batches[len(batches) // 5 :]
    print(f"{len(labelled)} texts in {len(classes)} classes; a fifth are held out")

    # At the desk. Given labels, the model computes its own loss.
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=len(classes))
    batch, length = torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC
    text = {0: batch, 1: length}
    shapes = {"input_ids": text, "attention_mask": text, "labels": {0: batch}}
    penlight.export(model.train(), train[0], options.out / "model.pt2", dynamic_shapes=shapes)

    # On the device. The outputs are the loss and the logits.
    module = penlight.TrainingModule.load(options.out / "model.pt2")
    optimizer = penlight.AdamW(module.named_parameters(), lr=5e-5)
    for epoch in range(1, options.epochs + 1):
        random.shuffle(train)
        losses = [module.step(optimizer, *inputs.values())[0] for inputs in train]
        scores = [torch.from_numpy(module.forward(*inputs.values())[1]) for inputs in test]
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}, test {accuracy(scores, test)}")
    module.save_weights(options.out / "weights.safetensors")

    # Back at the desk.
    model.load_state_dict(load_file(options.out / "weights.safetensors"))
    with torch.no_grad():
        scores = [model.eval()(**inputs).logits for inputs in test]
    print(f"test accuracy of those weights in PyTorch: {accuracy(scores, test)}")


if __name__ == "__main__":
    main()
