"""The steps of a language model's export."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.export import Dim, ExportedProgram
from transformers import PreTrainedModel

from penlight import _errors
from penlight._errors import UnsupportedError, wrong
from penlight.exporting.borrowing import borrowed, evaluating
from penlight.exporting.capture import nodes
from penlight.exporting.checking import MismatchError
from penlight.exporting.drafting import Draft, Graphs, Written
from penlight.exporting.examples import Example
from penlight.exporting.exporter import drafting, require_exportable
from penlight.exporting.language import tokenizing
from penlight.exporting.language.adapter import describe_adapter
from penlight.exporting.language.attention import configurations, find_layers
from penlight.exporting.language.chat import ChatFormat
from penlight.exporting.language.generating import Extend, Language, Predict
from penlight.exporting.methods import with_forward
from penlight.exporting.prequantized import torchao_weights_stored

_IGNORED = -100
# For a model that states no limit.
_LONGEST_CONTEXT = 2**20
# Longer texts calibrate in pieces, whose logits fit in memory.
_CALIBRATION_TOKENS = 512
# The rows of one batch may be summed in different orders.
_CAUSAL_TOLERANCE = 1e-4
_CACHE_DIFFERS = "its logits would differ, as where a layer other than attention mixes tokens"


def export_language_model(
    model: Any,
    tokenizer: Any,
    path: _errors.Path,
    quantize: str | None = None,
    *,
    calibration: Iterable[object] | None = None,
    check: bool = True,
) -> None:
    """Saves a causal model of transformers, with its tokenizer, for `LanguageModel.load`.

    The model may have an adapter of PEFT's, which then trains. It is left as it is. If the export
    fails, nothing is written.

    Args:
        quantize: "int8" or "int4" stores the frozen weights so; all of them, if none is frozen.
        calibration: strings or conversations like those that the model will meet. The quantized
            weights are rounded so that their layers' outputs on these change least.
        check: compares the file's loss, gradients and token ids with transformers', beside its
            logits and its chat format, which always are.
    """
    require_exportable(model)
    base = _base_of(model)
    tokenizer_text = tokenizing.tokenizer_text(tokenizer)
    chat = ChatFormat(tokenizer) if tokenizer.chat_template else None
    if check:
        tokenizing.check_ids(tokenizer, tokenizer_text, chat)
    adapter = describe_adapter(model)
    head = base.get_output_embeddings()
    vocabulary = head.weight.shape[0]
    stated = getattr(base.config.get_text_config(), "max_position_embeddings", None)

    with (
        torchao_weights_stored(model),
        _trainable(model, adapter, quantize),
        _exportable_experts(model),
        _one_rotation(model, stated or _LONGEST_CONTEXT) as context,
    ):
        language = Language(model, head, vocabulary, context)
        _require_causal(language, base)
        batches = None
        if calibration is not None:
            pieces = tokenizing.pieces(tokenizer, calibration, min(context, _CALIBRATION_TOKENS))
            batches = [(ids, ids, torch.tensor(1.0)) for ids in pieces]
        description = {
            "version": 1,
            "longest_context": context,
            "vocabulary": vocabulary,
            "stop_tokens": tokenizing.stop_tokens(base, tokenizer, chat, vocabulary),
            "quantize": quantize,
            "adapter": adapter,
            "chat": chat and chat.description(),
        }
        files = {"language_model.json": json.dumps(description), "tokenizer.json": tokenizer_text}

        with drafting(_with_loss(model), path, check, quantize, batches) as (draft, remarks):
            remarks += chat.remarks() if chat else []
            if stated and context < stated:
                remarks.append(
                    f"the context is limited to {context} tokens, past which the model switches "
                    "to another rotary scaling"
                )
            written = _write_training(replace(draft, lean=True), language)
            remarks += written.remarks
            try:
                with evaluating(model):
                    layers = find_layers(model, context)
                _add_method(Extend(language, layers), written.graphs, draft.path, files)
            except (UnsupportedError, MismatchError) as error:
                _add_method(Predict(language), written.graphs, draft.path, files)
                reason = _CACHE_DIFFERS if isinstance(error, MismatchError) else error
                remarks.append(
                    f"{type(base).__name__} cannot generate from a cache, so each token runs the "
                    f"whole sequence again, which is slow: {reason}"
                )


def _write_training(draft: Draft, language: Language) -> Written:
    tokens = language.tokens(5)
    tokens = torch.cat([tokens, tokens.flip(1)])
    example = Example.of((tokens, tokens.clone(), torch.tensor(8.0)), None)
    axes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    written = draft.write(example, {"input_ids": axes, "labels": axes})
    for program in (written.graphs.training, written.graphs.evaluation):
        _drop_idle_calls(program)
    return written


def _add_method(
    method: Extend | Predict, graphs: Graphs, path: Path, files: dict[str, str]
) -> None:
    """The check is never left out: it alone tells whether a cache serves the model."""
    with evaluating(method.language.model):
        program = method.program()
    _drop_idle_calls(program)
    graphs.save(path, {method.NAME: program}, files)
    with evaluating(method.language.model):
        method.check(path, program)


def _base_of(model: Any) -> Any:
    """The model within PEFT's wrapper, if there is one."""
    base = model.get_base_model() if hasattr(model, "get_base_model") else model
    is_causal = (
        isinstance(base, PreTrainedModel)
        and base.can_generate()
        and not base.config.is_encoder_decoder
        and base.get_output_embeddings() is not None
    )
    if not is_causal:
        raise wrong("model", "a causal language model, as AutoModelForCausalLM gives", base)
    return base


def _require_causal(language: Language, base: Any) -> None:
    """Otherwise padding would change the results."""
    first = language.tokens(4)
    second = torch.cat([first[:, :2], (first[:, 2:] + 1) % language.vocabulary], 1)
    with evaluating(language.model), torch.no_grad():
        logits = language.logits(torch.cat([first, second]))[:, :2]
    tolerance = max(_CAUSAL_TOLERANCE, torch.finfo(logits.dtype).eps)
    if torch.dist(*logits.float()) > tolerance * logits[0].float().norm():
        raise UnsupportedError(
            f"{type(base).__name__} is not causal: a token's logits depend on later tokens"
        )


@contextlib.contextmanager
def _exportable_experts(model: Any) -> Iterator[None]:
    """transformers' other ways to run a mixture of experts have sizes that depend on data."""
    with contextlib.ExitStack() as stack:
        for config in configurations(model):
            name = "_experts_implementation_internal"
            stack.enter_context(mock.patch.object(config, name, "batched_mm"))
        yield


@contextlib.contextmanager
def _trainable(model: Any, adapter: dict[str, Any] | None, quantize: str | None) -> Iterator[None]:
    """PEFT loads an adapter frozen, and transformers a base unfrozen, whatever it is meant for."""
    flags = {parameter: parameter.requires_grad for parameter in model.parameters()}
    try:
        if adapter and not any(flags.values()):
            for name, parameter in model.named_parameters():
                parameter.requires_grad_(name in adapter["tensors"].values())
        elif quantize is not None and all(flags.values()):
            model.requires_grad_(False)
        yield
    finally:
        for parameter, flag in flags.items():
            parameter.requires_grad_(flag)


@contextlib.contextmanager
def _one_rotation(model: Any, context: int) -> Iterator[int]:
    """Keeps each rotary embedding at its first frequencies. Gives the length that they hold for.

    "longrope" takes others past the original length, and "dynamic" past the stated one. The cache's
    keys would then be stale.
    """
    with borrowed(model, lambda tensor: tensor):
        for module in model.modules():
            kinds = vars(module).get("rope_type", {})
            by_layer = dict(kinds) if isinstance(kinds, dict) else {"": kinds}
            for layer, kind in by_layer.items():
                if kind != "longrope" and "dynamic" not in kind:
                    continue
                if kind == "longrope":
                    settings = module.config.rope_parameters
                    limit = settings.get(layer, settings)["original_max_position_embeddings"]
                    context = min(context, limit)
                prefix = layer and f"{layer}_"
                first = getattr(module, f"{prefix}original_inv_freq")
                setattr(module, f"{prefix}inv_freq", first.clone())
                module.rope_type = {**module.rope_type, layer: "default"} if layer else "default"
        yield context


def _with_loss(model: torch.nn.Module) -> torch.nn.Module:
    def loss(input_ids: torch.Tensor, labels: torch.Tensor, count: torch.Tensor) -> dict[str, Any]:
        """Padding is on the right, where no real token sees it, so there is no mask."""
        for axis in (0, 1):
            torch._check(labels.shape[axis] == input_ids.shape[axis])  # type: ignore[no-untyped-call]
        logits = model(input_ids=input_ids, use_cache=False).logits.float()
        following = torch.nn.functional.pad(labels, (0, 1), value=_IGNORED)[:, 1:]
        total = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), following.flatten(), ignore_index=_IGNORED, reduction="sum"
        )
        return {"loss": total / count}

    return with_forward(model, loss)


def _is_idle_cast(node: torch.fx.Node) -> bool:
    if node.target is not torch.ops.aten.to.dtype or len(node.args) != 2 or node.kwargs:
        return False
    is_output = any(user.op == "output" for user in node.users)
    return node.all_input_nodes[0].meta["val"].dtype == node.args[1] and not is_output


def _drop_idle_calls(program: ExportedProgram | None) -> None:
    """Casts that change nothing, and the assertion that export adds to each, take time to load."""
    for node in [] if program is None else list(nodes(program)):
        if _is_idle_cast(node):
            node.replace_all_uses_with(node.all_input_nodes[0])
        elif node.target is not torch.ops.aten._assert_tensor_metadata.default:
            continue
        node.graph.erase_node(node)
