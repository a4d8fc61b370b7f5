import numpy as np
import penlight
import pytest
import torch
from safetensors import safe_open

from language.exported import assistant, chat_model, plain_model, user

SHORT = [user("the sky?"), assistant("blue")]
LONG = [
    {"role": "system", "content": "Answer."},
    user("Où?"),
    assistant("the 猫 is here"),
    user("the rest " * 9),
    assistant(""),
    user("unanswered"),
]
BATCHES = {
    "a text": ["the user's text"],
    "a conversation": [SHORT],
    "one part": [SHORT, [user("the sea?"), assistant("green")]],
    "many parts": [LONG, "ab", SHORT, "the " * 40, SHORT, "cd", "ef"],
}


def same_bits(a, b):
    return all(
        np.array_equal(value, b.state_dict()[name]) for name, value in a.state_dict().items()
    )


@pytest.mark.parametrize("batch", BATCHES.values(), ids=BATCHES)
def test_steps_are_those_of_transformers_on_one_padded_batch(batch):
    lm, model = chat_model().load(), chat_model().in_torch()
    ours = penlight.SGD(lm.named_parameters(), lr=0.1, momentum=0.9)
    theirs = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(2):
        theirs.zero_grad()
        loss = chat_model().loss(batch, model)
        loss.backward()
        theirs.step()
        assert lm.loss(batch) == pytest.approx(loss.item(), rel=1e-5)
        assert lm.step(ours, iter(batch)) == pytest.approx(loss.item(), rel=1e-5)
    for name, parameter in lm.named_parameters().items():
        np.testing.assert_allclose(parameter, model.get_parameter(name).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("examples", "words"),
    [
        ([], "no examples"),
        ("a text", "a list of strings or of conversations"),
        (SHORT, "for one conversation, pass"),
        (["ab", "a"], "example 1: no token counts.*two tokens"),
        ([""], "example 0: no token counts"),
        ([SHORT, SHORT[:1]], "example 1: no token counts.*assistant"),
        (["ab", "a" * 71], "example 1: it is too long: it has 71 tokens, and the context is 70"),
    ],
)
def test_a_wrong_example_is_named_and_changes_nothing(examples, words):
    lm = chat_model().load(context=70)
    optimizer = penlight.AdamW(lm.named_parameters())
    for call in (lm.loss, lambda batch: lm.step(optimizer, batch)):
        with pytest.raises(penlight.ArgumentError, match=words):
            call(examples)
    assert same_bits(lm, chat_model().load())


def test_an_example_may_fill_the_context():
    loss = chat_model().load(context=70).loss(["a" * 70])
    assert loss == pytest.approx(chat_model().loss(["a" * 70]).item(), rel=1e-5)


def test_neither_a_loss_nor_a_step_that_fails_half_way_changes_a_run():
    """The model has dropout. The budget has room for the short part, which runs first."""
    lm, twin = (plain_model().load(memory_budget=1_000_000) for _ in range(2))
    optimizer, twins = (penlight.AdamW(model.named_parameters()) for model in (lm, twin))
    batch = ["the text", "the other text, which is longer"]
    assert lm.loss(batch) == lm.loss(batch)
    with pytest.raises(penlight.OutOfMemoryError):
        lm.step(optimizer, [*batch, "a" * 500])
    assert lm.step(optimizer, batch) == twin.step(twins, batch)
    assert same_bits(lm, twin)


def test_a_checkpoint_resumes_with_the_same_bits(tmp_path):
    batch = ["the text", "the other text, which is longer"]
    lm, resumed = plain_model().load(seed=3), plain_model().load()
    optimizer, other = (penlight.AdamW(model.named_parameters()) for model in (lm, resumed))
    lm.step(optimizer, batch)
    lm.save_checkpoint(tmp_path / "checkpoint", optimizer, {"step": 1})
    assert resumed.load_checkpoint(tmp_path / "checkpoint", other) == {"step": 1}
    assert resumed.step(other, batch) == lm.step(optimizer, batch)
    assert same_bits(lm, resumed)


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        (chat_model, None, "float32"),
        (plain_model, None, "mixed"),
        (plain_model, "float32", "float32"),
    ],
)
def test_precision_is_mixed_by_default_over_quantised_weights(model, given, expected, tmp_path):
    model().load(precision=given).save_checkpoint(tmp_path / "checkpoint")
    with safe_open(tmp_path / "checkpoint", "np") as checkpoint:
        names = checkpoint.keys()
    assert ("mixed" if "precision" in names else "float32") == expected


def test_another_models_optimizer_and_a_closed_model_are_refused():
    lm = chat_model().load()
    with pytest.raises(penlight.ArgumentError, match="another module"):
        lm.step(penlight.AdamW(chat_model().load().named_parameters()), [SHORT])
    lm.close()
    for call in (lambda: lm.loss([SHORT]), lambda: lm.generate("a"), lambda: lm.encode("a")):
        with pytest.raises(penlight.StateError, match="closed"):
            call()


def test_a_private_step_clips_each_conversation():
    lm, model = chat_model().load(), chat_model().in_torch()
    batch, max_norm = BATCHES["many parts"], 0.01
    ours = penlight.SGD(lm.named_parameters(), lr=1e4)
    ours.make_private(0, max_norm, expected_batch_size=5, dataset_size=50)
    trained = [p for p in model.parameters() if p.requires_grad]
    losses, sums = [], [0] * len(trained)
    for example in batch:
        model.zero_grad()
        losses.append(chat_model().loss([example], model))
        losses[-1].backward()
        assert torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm) > max_norm
        sums = [total + p.grad for total, p in zip(sums, trained, strict=True)]
    before = lm.state_dict()
    assert lm.step(ours, batch) == pytest.approx(torch.stack(losses).mean().item(), rel=1e-5)
    for name, total in zip(lm.named_parameters(), sums, strict=True):
        change = (before[name] - lm.state_dict()[name]) * 5 / 1e4
        assert np.linalg.norm(change - total.numpy()) <= 1e-4 * total.norm()


def test_an_empty_private_step_adds_only_noise():
    lm = chat_model().load()
    optimizer = penlight.SGD(lm.named_parameters(), lr=1)
    optimizer.make_private(2, 0.5, expected_batch_size=4, dataset_size=50)
    before = lm.state_dict()
    assert lm.step(optimizer, []) == 0
    changes = [(lm.state_dict()[name] - before[name]).ravel() for name in lm.named_parameters()]
    assert np.concatenate(changes).std() == pytest.approx(0.25, rel=0.05)
    assert 0 < optimizer.epsilon(1e-5) < 1
