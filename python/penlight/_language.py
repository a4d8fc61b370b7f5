"""Tuning a language model, and talking to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from penlight import _native
from penlight._arrays import Array, LiveTensor
from penlight._errors import (
    ArgumentError,
    Path,
    as_integer,
    as_list,
    as_path,
    as_real,
    as_text,
    wrong,
)
from penlight._module import module_arguments
from penlight._optimizers import Optimizer, optimizer_handle
from penlight._tokenizer import Tokenizer, as_unicode
from penlight._training import TrainingModule

Messages = Iterable[Mapping[str, str]]

# A chat template may write these into the text, so ignoring one would give other tokens.
_UNSUPPORTED_KEYS = ("tool_calls", "function_call", "reasoning_content")


def _messages(name: str, messages: object) -> _native.Conversation:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise wrong(name, "a list of messages", messages)
    pairs = []
    for number, message in enumerate(messages):
        place = f"message {number} of {name}"
        if not isinstance(message, Mapping) or not {"role", "content"} <= message.keys():
            raise wrong(place, 'a mapping with a "role" and a "content"', message)
        if keys := [key for key in _UNSUPPORTED_KEYS if message.get(key)]:
            raise ArgumentError(f"{place} has {keys[0]!r}; write that into its content")
        role = as_text(f"the role of {place}", message["role"])
        pairs.append((role, as_unicode(f"the content of {place}", message["content"])))
    return _native.Conversation.of_messages(pairs)


def _conversation(name: str, value: object) -> _native.Conversation:
    if isinstance(value, str):
        return _native.Conversation.of_text(as_unicode(name, value))
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise wrong(name, "a string or a list of messages", value)
    return _messages(name, value)


def _examples(examples: object) -> list[_native.Conversation]:
    if isinstance(examples, str | bytes | Mapping) or not isinstance(examples, Iterable):
        raise wrong("examples", "a list of strings or of conversations", examples)
    items = list(examples)
    if items and isinstance(items[0], Mapping) and "role" in items[0]:
        raise ArgumentError("examples is a list of messages; for one conversation, pass [messages]")
    return [_conversation(f"example {number}", item) for number, item in enumerate(items)]


def _generation_options(
    max_new_tokens: int | None,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
    stop: str | Iterable[str] | None,
) -> _native.GenerationOptions:
    return _native.GenerationOptions.create(
        0 if max_new_tokens is None else as_integer("max_new_tokens", max_new_tokens, least=1),
        as_real("temperature", temperature),
        0 if top_k is None else as_integer("top_k", top_k),
        1.0 if top_p is None else as_real("top_p", top_p),
        [] if stop is None else [as_text("a stop string", words) for words in as_list(stop)],
    )


class TextStream(Iterator[str]):
    """A reply, in pieces of whole characters. It computes only when asked for the next one."""

    def __init__(self, handle: _native.TextStream) -> None:
        """Not public: use `LanguageModel.stream`."""
        self._handle = handle
        self._closed = False

    def __next__(self) -> str:
        piece = None if self._closed else self._handle.next()
        if piece is None:
            raise StopIteration
        return piece

    def close(self) -> None:
        """Ends it, as for a generator. A stream that is just dropped needs no closing."""
        self._closed = True

    @property
    def prompt_tokens(self) -> int:
        return self._handle.info()[0]

    @property
    def new_tokens(self) -> int:
        """So far, without a stop token."""
        return self._handle.info()[1]

    @property
    def truncated(self) -> bool:
        """Whether `max_new_tokens` or the context has ended the reply."""
        return self._handle.info()[2]


class LanguageModel:
    """A file from `export_language_model`. Threads may share it: their calls take turns."""

    def __init__(self, module: TrainingModule, handle: _native.LanguageModel) -> None:
        """Not public: use `load`."""
        self._module = module
        self._handle = handle

    @staticmethod
    def load(
        path: Path,
        context: int | None = None,
        *,
        threads: int | None = None,
        memory_budget: int | None = None,
        precision: str | None = None,
        seed: int = 0,
    ) -> LanguageModel:
        """Loads the file, with the options of `Module.load` and these.

        Args:
            context: the most tokens of an example, or of a prompt and its reply. By default 2048,
                or the model's limit if that is less.
            precision: by default "mixed" for a quantised file, and otherwise "float32".
            seed: of sampling and dropout.
        """
        tokens = 0 if context is None else as_integer("context", context, least=1)
        arguments = module_arguments(path, None, "forward", threads, memory_budget, seed, precision)
        _native.LanguageModel.check(arguments[0])
        handle = _native.TrainingModule.create_training(
            *arguments, None, None, [], False, [], [], [], [], 0, None
        )
        module = TrainingModule(handle, arguments[0].methods())
        return LanguageModel(module, _native.LanguageModel.create(handle, tokens))

    @property
    def context(self) -> int:
        return self._handle.context()

    @property
    def has_chat_format(self) -> bool:
        """Without one, it takes strings but no messages."""
        return self._handle.has_chat_format()

    @property
    def has_adapter(self) -> bool:
        return self._handle.has_adapter()

    @property
    def threads(self) -> int:
        return self._module.threads

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._handle.tokenizer())

    def encode(self, text: str) -> list[int]:
        """As transformers' `tokenizer(text).input_ids`."""
        return self.tokenizer.encode(text)

    def decode(self, tokens: Iterable[int], skip_special_tokens: bool = False) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=skip_special_tokens)

    def encode_chat(self, messages: Messages, add_generation_prompt: bool = True) -> list[int]:
        """As `apply_chat_template`, but no part of a message's content becomes a special token."""
        conversation = _messages("the conversation", messages)
        return self._handle.encode_chat(conversation, bool(add_generation_prompt))

    def generate(
        self,
        prompt: str | Messages,
        max_new_tokens: int | None = None,
        temperature: float = 0.0,
        *,
        top_k: int | None = None,
        top_p: float | None = None,
        stop: str | Iterable[str] | None = None,
    ) -> str:
        """Continues a string, or answers messages, on the live weights. Gives only the new text.

        Args:
            max_new_tokens: by default, as many as the context has room for.
            temperature: 0 takes the likeliest token; more samples, as transformers does.
            top_k: samples among this many likeliest tokens.
            top_p: samples among the fewest likeliest tokens that have this much probability.
            stop: the reply ends before the first of these strings.
        """
        options = _generation_options(max_new_tokens, temperature, top_k, top_p, stop)
        return self._handle.generate(_conversation("the prompt", prompt), options)

    def stream(
        self,
        prompt: str | Messages,
        max_new_tokens: int | None = None,
        temperature: float = 0.0,
        *,
        top_k: int | None = None,
        top_p: float | None = None,
        stop: str | Iterable[str] | None = None,
    ) -> TextStream:
        """The text of `generate`, as it comes."""
        options = _generation_options(max_new_tokens, temperature, top_k, top_p, stop)
        return TextStream(self._handle.stream(_conversation("the prompt", prompt), options))

    def loss(self, examples: Iterable[str | Messages]) -> float:
        """The mean over all but the first token of a string, and the assistant's of a conversation.

        It runs in eval mode, and changes nothing.
        """
        return self._handle.loss(_examples(examples))

    def step(self, optimizer: Optimizer, examples: Iterable[str | Messages]) -> float:
        """One update by the gradient of that loss, which it gives."""
        return self._handle.step(optimizer_handle(optimizer), _examples(examples))

    def save_adapter(self, folder: Path) -> None:
        """Writes the adapter as PEFT's `save_pretrained` does."""
        self._handle.save_adapter(as_path("folder", folder))

    def load_adapter(self, folder: Path) -> None:
        """Sets all of the adapter's weights from such a folder, or none.

        A LoRA adapter with a lower rank, another alpha or fewer targets than the exported one is
        converted. Any other difference is refused by name.
        """
        self._handle.load_adapter(as_path("folder", folder))

    # The rest is a TrainingModule's, which documents it.

    def named_parameters(self) -> dict[str, LiveTensor]:
        return self._module.named_parameters()

    def state_dict(self, *, changing_only: bool = False) -> dict[str, Array]:
        return self._module.state_dict(changing_only=changing_only)

    def load_state_dict(self, tensors: Mapping[str, object], strict: bool = True) -> None:
        self._module.load_state_dict(tensors, strict)

    def save_weights(self, path: Path, *, changing_only: bool = False) -> None:
        self._module.save_weights(path, changing_only=changing_only)

    def load_weights(self, path: Path, strict: bool = True) -> None:
        self._module.load_weights(path, strict)

    def save_checkpoint(
        self,
        path: Path,
        optimizer: Optimizer | None = None,
        extras: Mapping[str, object] | None = None,
    ) -> None:
        self._module.save_checkpoint(path, optimizer, extras)

    def load_checkpoint(self, path: Path, optimizer: Optimizer | None = None) -> dict[str, Any]:
        return self._module.load_checkpoint(path, optimizer)

    def cancel(self) -> None:
        """Makes running calls, and the streams that are open, raise `CancelledError`."""
        self._module.cancel()

    def close(self) -> None:
        self._module.close()

    def __enter__(self) -> LanguageModel:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
