"""examples/speech, on a few clips and with a tiny wav2vec 2.0."""

import random
import shutil

import finetune_wav2vec2 as recognition
import numpy as np
import penlight
import pytest
import speaking
import spot_keywords as spotting
import torch
import transformers
from penlight import augment
from torch import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning:penlight")
needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="it needs espeak-ng")


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    torch.manual_seed(0)


def test_a_tone_is_loudest_in_its_mel_band():
    # Band 20 of 40 is centred 21/41 of the way up the mel scale.
    hertz = 700 * ((1 + 8000 / 700) ** (21 / 41) - 1)
    tone = torch.sin(2 * torch.pi * hertz * torch.arange(4000) / speaking.RATE)
    assert spotting.LogMel(40)(tone[None]).mean(2).argmax() == 20


@needs_espeak
def test_without_its_draws_the_spotter_trains_as_in_pytorch(tmp_path):
    layers = (x for x in spotting.spotter() if type(x).__module__ != augment.__name__)
    model, path = nn.Sequential(*layers), tmp_path / "model.pt2"
    data = spotting.recordings(speaking.TRAINING_VOICES, 20)
    recipe = data, [torch.arange(20), torch.arange(10), torch.arange(10, 20)], data[0]
    penlight.export(model, data[0][:2], path)
    found = spotting.scores_from_penlight(path, *recipe)
    np.testing.assert_allclose(found, spotting.scores_from_pytorch(model, *recipe), atol=1e-3)


@needs_espeak
def test_the_spotter_learns_words_through_its_augmentation(tmp_path):
    data, path = spotting.recordings(speaking.TRAINING_VOICES, 40), tmp_path / "model.pt2"
    penlight.export(spotting.spotter(), data[0][:2], path)
    scores = spotting.scores_from_penlight(path, data, [torch.arange(40)] * 60, data[0])
    assert (scores.argmax(1) == data[1]).double().mean() > 0.9


def test_wav2vec2_trains_with_ctc_as_in_pytorch(tmp_path):
    configuration = transformers.Wav2Vec2Config(
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        conv_dim=(8, 8),
        conv_kernel=(10, 3),
        conv_stride=(5, 2),
        num_conv_pos_embeddings=8,
    )
    model = recognition.Recognizer(transformers.Wav2Vec2ForCTC(configuration), 1).eval()
    batch = torch.randn(3, 200), torch.tensor([[5, 5, 9, 2], [7, 0, 0, 0], [3, 4, 3, 0]])
    penlight.export(model, tuple(x[:2] for x in batch), tmp_path / "model.pt2")
    module, before = penlight.TrainingModule.load(tmp_path / "model.pt2"), model(*batch)[0].item()

    recognition.train_in_penlight(module, [batch] * 5)
    recognition.train_in_pytorch(model, [batch] * 5)

    (found_loss, found_letters), (loss, letters) = module.forward(*batch), model(*batch)
    assert found_loss == pytest.approx(loss.item(), rel=1e-5)
    assert found_loss < (1 - 1e-3) * before  # so the steps did far more than that tolerance
    np.testing.assert_array_equal(found_letters, letters)


@pytest.mark.parametrize(
    ("heard", "errors"), [("a b c", 0), ("a c", 1), ("a x b c", 1), ("c b a", 2), ("", 3)]
)
def test_word_errors_are_the_fewest_edits(heard, errors):
    assert recognition.edit_distance(heard.split(), ["a", "b", "c"]) == errors
