"""Text and speech models. `full` gives the published size; otherwise a narrow, shallow one."""

import peft
import torch
import transformers as hf
from torch import nn

from .case import Case

BATCH, LENGTH = 3, 12


def sized(full, **small):
    return {} if full else small


def tokens(config):
    """Sentences of unequal length."""
    mask = torch.arange(LENGTH) < torch.tensor([[LENGTH], [7], [4]])
    ids = torch.randint(3, config.vocab_size, (BATCH, LENGTH))
    return {"input_ids": ids, "attention_mask": mask.long()}


def text_classification(model):
    inputs = tokens(model.config)
    return Case(model, inputs | {"labels": torch.randint(2, (BATCH,))}, sequences=tuple(inputs))


def language_modelling(model):
    inputs = tokens(model.config)
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
    return Case(model, inputs | {"labels": labels}, sequences=(*inputs, "labels"))


def distilbert(full):
    sizes = sized(full, vocab_size=100, n_layers=2, n_heads=2, dim=32, hidden_dim=64)
    config = hf.DistilBertConfig(dropout=0, attention_dropout=0, seq_classif_dropout=0, **sizes)
    return text_classification(hf.DistilBertForSequenceClassification(config))


def bert(full):
    sizes = sized(full, vocab_size=100, num_hidden_layers=1, hidden_size=24, intermediate_size=48)
    config = hf.BertConfig(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **sizes)
    return language_modelling(hf.BertForMaskedLM(config))


def gpt2(full):
    sizes = sized(full, vocab_size=100, n_layer=2, n_head=2, n_embd=32)
    config = hf.GPT2Config(
        resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0, use_cache=False, **sizes
    )
    return language_modelling(hf.GPT2LMHeadModel(config))


def llama_lora(full):
    vocabulary, layers, width = (49152, 30, 576) if full else (100, 2, 36)
    config = hf.LlamaConfig(
        vocab_size=vocabulary,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=width * 8 // 3,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
        use_cache=False,
    )
    adapters = peft.LoraConfig(
        r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM"
    )
    return language_modelling(peft.get_peft_model(hf.LlamaForCausalLM(config), adapters))


def t5(full):
    sizes = sized(full, vocab_size=100, num_layers=1, num_heads=2, d_model=16, d_kv=8, d_ff=32)
    config = hf.T5Config(dropout_rate=0.0, decoder_start_token_id=0, use_cache=False, **sizes)
    return language_modelling(hf.T5ForConditionalGeneration(config))


def whisper_tiny(full):
    sizes = sized(
        full,
        vocab_size=100,
        encoder_layers=1,
        decoder_layers=1,
        d_model=24,
        encoder_ffn_dim=48,
        decoder_ffn_dim=48,
        max_source_positions=20,
    )
    config = hf.WhisperConfig(pad_token_id=0, decoder_start_token_id=1, use_cache=False, **sizes)
    inputs = {
        "input_features": torch.randn(2, config.num_mel_bins, 2 * config.max_source_positions),
        "labels": torch.randint(3, config.vocab_size, (2, LENGTH)),
    }
    return Case(hf.WhisperForConditionalGeneration(config), inputs, sequences=("labels",))


class Recurrent(nn.Module):
    """Scores for the whole sentence, or for each of its words."""

    def __init__(self, kind, width, per_word):
        super().__init__()
        self.embedding = nn.Embedding(100, width, padding_idx=0)
        self.layers = kind(width, width, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, 4)
        self.per_word = per_word

    def forward(self, words):
        states, _ = self.layers(self.embedding(words))
        return self.head(states).transpose(1, 2) if self.per_word else self.head(states[:, -1])


def lstm_classifier(full):
    words = torch.randint(100, (BATCH, 64 if full else 6))
    model = Recurrent(nn.LSTM, 256 if full else 16, per_word=False)
    return Case(model, {"words": words}, "cross_entropy", torch.randint(4, (BATCH,)), ("words",))


def gru_tagger(full):
    words = torch.randint(100, (BATCH, 64 if full else 6))
    model = Recurrent(nn.GRU, 256 if full else 16, per_word=True)
    return Case(model, {"words": words}, "cross_entropy", torch.randint(4, words.shape))


def transformer(full):
    model = nn.Transformer(*(() if full else (16, 2, 1, 1, 32)), dropout=0, batch_first=True)
    inputs = {
        "src": torch.randn(BATCH, LENGTH, model.d_model),
        "tgt": torch.randn(BATCH, 5, model.d_model),
        "tgt_mask": model.generate_square_subsequent_mask(5),
        "src_key_padding_mask": torch.arange(LENGTH) >= torch.tensor([[LENGTH], [7], [4]]),
        "tgt_is_causal": True,
    }
    return Case(model, inputs, "mse", torch.randn_like(inputs["tgt"]))
