"""SmolLM2-135M-Instruct, beside transformers and PEFT. `./dev check language` runs these."""

import collections
import itertools
import os
import subprocess
from pathlib import Path

import peft
import penlight
import pytest
import torch
from penlight.exporting import round_frozen_weights
from safetensors.torch import load_file
from superlink import Federation
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HERE = Path(__file__).parent
ROOT = HERE.parents[1]
FILES = Path(os.environ.get("PENLIGHT_LANGUAGE_FILES", ROOT / ".dev/language"))
FACTS = [line.split("\t") for line in (HERE / "facts.tsv").read_text().splitlines()]


def user(content):
    return {"role": "user", "content": content}


PROMPTS = [
    "The history of the bicycle began",
    "def fibonacci(n):\n",
    "1, 1, 2, 3, 5, 8,",
    "Il était une fois, près de la forêt,",
    "東京は日本の",
    "It was a dark and stormy night. " * 20 + "Then",
    [user("Explain how a rainbow forms.")],
    [user("Write a story about a lighthouse 🔦.")],
    [{"role": "system", "content": "You are a cook."}, user("How do I bake bread?")],
    [user("Name a planet."), {"role": "assistant", "content": "Mars."}, user("Describe it fully.")],
]


def pretrained():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


def with_lora():
    torch.manual_seed(0)
    lora = peft.LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"])
    return peft.get_peft_model(pretrained(), lora)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


def exported(name, make, tokenizer, quantize=None):
    path = FILES / f"smollm2-{name}.pt2"
    if not path.exists():
        FILES.mkdir(parents=True, exist_ok=True)
        penlight.export_language_model(make(), tokenizer, path, quantize)
    return path


def ids_of(tokenizer, prompt, add_generation_prompt=True):
    if not isinstance(prompt, str):
        prompt = tokenizer.apply_chat_template(
            prompt, tokenize=False, add_generation_prompt=add_generation_prompt
        )
    return tokenizer(prompt).input_ids


def test_64_greedy_tokens_are_those_of_transformers(tokenizer):
    lm = penlight.LanguageModel.load(exported("float32-plain", pretrained, tokenizer))
    model = pretrained()
    for prompt in PROMPTS:
        ids = ids_of(tokenizer, prompt)
        assert (lm.encode if isinstance(prompt, str) else lm.encode_chat)(prompt) == ids
        tokens = model.generate(torch.tensor([ids]), max_new_tokens=64, do_sample=False)
        new = [token for token in tokens[0, len(ids) :].tolist() if token != tokenizer.eos_token_id]
        stream = lm.stream(prompt, max_new_tokens=64)
        assert "".join(stream) == tokenizer.decode(new, skip_special_tokens=True)
        assert stream.new_tokens == len(new)
        print(f"{len(new)} tokens agree after {len(ids)}")


@pytest.fixture(scope="module")
def tuned(tokenizer, tmp_path_factory):
    """What the Java program prints, by key; and the model's file and the adapter's folder."""
    folder = tmp_path_factory.mktemp("java")
    path = exported("int4-lora", with_lora, tokenizer, "int4")
    classes = f"{ROOT}/java/core/target/classes:{folder}"
    subprocess.run(["javac", "-cp", classes, "-d", folder, HERE / "LearnFacts.java"], check=True)
    java = ["java", f"-Dpenlight.library={ROOT}/build/dev/libpenlight.so", "-cp", classes]
    arguments = ["LearnFacts", path, HERE / "facts.tsv", folder / "adapter"]
    printed = collections.defaultdict(list)
    for line in subprocess.check_output([*java, *arguments], text=True).splitlines():
        print(line)
        key, _, value = line.partition("\t")
        printed[key].append(value)
    return printed, path, folder / "adapter"


def test_java_learns_eighteen_of_twenty_facts(tuned):
    printed, path, _ = tuned
    untuned = penlight.LanguageModel.load(path)
    assert all(untuned.generate([user(question)], 12) != answer for question, answer in FACTS[:3])
    right = sum(given == fact[1] for given, fact in zip(printed["answer"], FACTS, strict=True))
    print(f"{right} of {len(FACTS)} answers are right, to the letter")
    assert right >= 18


def test_tuning_and_chatting_stay_under_200_mib(tuned):
    assert int(tuned[0]["peak_kib"][0]) < 200 * 1024


def test_a_full_context_adds_no_more_than_its_cache(tuned):
    cache_kib = 1024 * 30 * 2 * 3 * 64 * 4 // 1024  # tokens, layers, keys and values, heads, floats
    assert int(tuned[0]["full_context_kib"][0]) < int(tuned[0]["peak_kib"][0]) + cache_kib


@torch.no_grad()
def test_the_adapter_gives_the_same_loss_in_peft(tuned, tokenizer):
    printed, path, adapter = tuned
    base = pretrained().requires_grad_(False)
    round_frozen_weights(base, "int4")
    model = peft.PeftModel.from_pretrained(base, adapter).eval()

    def loss_in_peft(chats):
        total = count = 0
        for chat in chats:
            ids = torch.tensor([ids_of(tokenizer, chat, add_generation_prompt=False)])
            labels = ids.clone()
            labels[0, : len(ids_of(tokenizer, chat[:1]))] = -100
            counted = (labels != -100).sum().item()
            total += model(input_ids=ids, labels=labels).loss.item() * counted
            count += counted
        return total / count

    lm = penlight.LanguageModel.load(path, precision="float32")
    lm.load_adapter(adapter)
    learnt = [[user(question), {"role": "assistant", "content": a}] for question, a in FACTS]
    # That loss is near 0, so wrong answers are the harder test.
    swapped = [[chat[0], other[1]] for chat, other in itertools.pairwise(learnt[:6])]
    losses = [(lm.loss(chats), loss_in_peft(chats)) for chats in (learnt, swapped)]
    print(f"in float32 and in PEFT: {losses}; from Java, in mixed precision: {printed['loss']}")
    for ours, theirs in losses:
        assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-5)
    assert float(printed["loss"][0]) == pytest.approx(losses[0][1], abs=0.01)


def test_a_federated_round_moves_only_the_adapter(tokenizer, tmp_path):
    path = exported("int4-lora", with_lora, tokenizer, "int4")
    with Federation(tmp_path) as federation:
        federation.start_superlink()
        source = HERE / "FederateFacts.java"
        device = federation.start_java(source, "FederateFacts", path, HERE / "facts.tsv")
        result = federation.result(federation.submit(model=path, lr=4e-3))
        federation.wait_for(device, "updates 1")

    before, after = (load_file(device.home / f"{when}.safetensors") for when in ("before", "after"))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "lora_" in name} == result["sizes"].keys()
    assert sum(result["sizes"].values()) == 460_800
    aggregated = load_file(tmp_path / "global.safetensors")
    assert all(torch.equal(after[name], aggregated[name]) for name in changed)
    untuned = float(device.log().split()[1])
    tuned = result["metrics"][1][1]["eval_loss"]
    print(f"{len(changed)} of {len(before)} weights moved; the loss fell from {untuned} to {tuned}")
    assert tuned < 0.75 * untuned
