"""Files leave out arguments that are at their default, so the tables must agree with PyTorch."""

import ast
import re

import torch

from operators.catalogue import MANUAL, all_schemas, manual_with_list

IMMATERIAL = {"layout", "device", "pin_memory", "memory_format", "non_blocking", "generator"}
ROWS = dict(all_schemas())


def is_tensor_operator(schema):
    """The others are TorchScript's, on lists and numbers."""
    return torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))


def overloads_served(name):
    """PyTorch's schemas, on tensors, of the overloads that a row stands for."""
    base, _, overload = name.partition(".")
    packet = getattr(torch.ops.aten, base)
    if overload:
        return [getattr(packet, overload)._schema]
    found = [getattr(packet, o) for o in packet.overloads() if f"{base}.{o}" not in ROWS]
    return [
        op._schema
        for op in found
        if is_tensor_operator(op._schema) and not any(a.is_out for a in op._schema.arguments)
    ]


def as_set(default):
    """A list of equal numbers and that number mean the same."""
    return set(default) if isinstance(default, list) else {default}


def disagreements(declarations, schema):
    ours = {re.split("[?!=]", d)[0]: d.partition("=")[2] for d in declarations}
    for position, argument in enumerate(schema.arguments):
        if argument.name not in ours:
            if argument.name not in IMMATERIAL:
                yield f"lacks {argument.name}"
        elif list(ours).index(argument.name) != position:
            yield f"misplaces {argument.name}"
        elif argument.has_default_value() and argument.name != "dtype":
            default = ast.literal_eval(ours[argument.name] or "None")
            if as_set(default) != as_set(argument.default_value):
                yield f"has {argument.name}={default}"


def test_no_name_has_two_rows():
    names = [name for name, _ in all_schemas()]
    assert len(names) > 500
    assert [name for name in ROWS if names.count(name) > 1] == []


def test_parameters_and_defaults_are_pytorchs():
    faults = [
        f"{name} {fault}: {schema}"
        for name, declarations in ROWS.items()
        if "::" not in name
        for schema in overloads_served(name)
        for fault in disagreements(declarations, schema)
    ]
    assert faults == []


def test_in_place_forms_fit_the_rows_that_serve_them():
    faults = []
    for schema in torch._C._jit_get_all_schemas():
        base = schema.name.removeprefix("aten::").removesuffix("_")
        name = f"{base}.{schema.overload_name or 'default'}"
        row = ROWS.get(name, ROWS.get(base))
        in_place = schema.name.endswith("_") and f"{base}_" not in ROWS
        if row and in_place and is_tensor_operator(schema):
            faults += [f"{fault}: {schema}" for fault in disagreements(["self", *row[1:]], schema)]
    assert faults == []


def test_the_manual_lists_every_operator():
    assert MANUAL.read_text() == manual_with_list()
