"""What a model asks of its dynamic sizes while it is traced. The graph keeps only the answers."""

import contextlib
import functools
import math
import sys
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any
from unittest import mock

import sympy  # type: ignore[import-untyped]
import torch
from torch.fx.experimental.symbolic_shapes import (
    SYMPY_INTERP,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    free_unbacked_symbols,
)
from torch.utils._sympy.printers import PythonPrinter

from penlight.exporting import places

# Between `if size > 1` and its answer there are only frames of these modules.
_SYMBOLIC_NUMBERS = ("torch", "torch.fx.experimental.sym_node", ShapeEnv.__module__)


@dataclass(frozen=True)
class Decision:
    question: Any
    """A SymPy expression of sizes."""
    answer: Any
    line: str
    by_python: bool
    """Whether the model's code asked, as a branch or a loop does; otherwise an operator did."""
    conditions: tuple[Any, ...]
    """What the file records of it. None if export answered by assuming that no size is 0 or 1."""

    @functools.cached_property
    def _code(self) -> CodeType:
        """SymPy's own substitution is too slow for the nested sizes of a deep net."""
        return compile(PythonPrinter().doprint(self.question), "<decision>", "eval")

    def fails_for(self, sizes: Mapping[str, int]) -> bool:
        """`sizes` are by the names of symbols."""
        try:
            return bool(eval(self._code, {**SYMPY_INTERP, "math": math}, sizes) != self.answer)
        except NameError:  # it is not about the inputs' sizes alone
            return False
        except (ArithmeticError, ValueError):  # as by a division by a size of 0
            return True


def _asked_by_model(frame: FrameType) -> bool:
    for caller, _ in traceback.walk_stack(frame):
        if caller.f_globals.get("__name__") not in _SYMBOLIC_NUMBERS:
            return places.is_models(caller)
    return False


def _compares_two_counts(question: Any) -> bool:
    return isinstance(question, sympy.Eq | sympy.Ne) and all(
        free_unbacked_symbols(side) for side in question.args
    )


def _taken_as_equal(node: Any) -> bool:
    """A loss on `x[y > 0]` and `t[y > 0]` asks whether their sizes agree. Each run checks it."""
    is_equality = isinstance(node.expr, sympy.Eq)
    equality = node if is_equality else node.sym_not()
    equality.expect_true("", 0)
    return is_equality


def _noting_evaluations(decisions: list[Decision]) -> Any:
    """Where an expression of sizes becomes a Python number or truth value."""
    evaluate = ShapeEnv.evaluate_sym_node

    def record(shapes: ShapeEnv, node: Any, *arguments: Any, **options: Any) -> Any:
        question, known = node.expr, len(shapes.guards)
        try:
            answer = evaluate(shapes, node, *arguments, **options)
        except GuardOnDataDependentSymNode:
            if _asked_by_model(sys._getframe(1)) or not _compares_two_counts(question):
                raise
            return _taken_as_equal(node)
        if question.free_symbols:
            by_python = _asked_by_model(sys._getframe(1))
            conditions = tuple(guard.expr for guard in shapes.guards[known:])
            if by_python or conditions:
                line = places.running_line()
                decisions.append(Decision(question, answer, line, by_python, conditions))
        return answer

    return mock.patch.object(ShapeEnv, "evaluate_sym_node", record)


def _noting_comparisons(decisions: list[Decision], method: str, relation: str) -> Any:
    """`size == 0` is never evaluated: sizes are positive symbols, so SymPy answers at once."""
    compare = getattr(torch.SymInt, method)

    def record(size: torch.SymInt, other: object) -> Any:
        answer = compare(size, other)
        truth = answer.node.expr if isinstance(answer, torch.SymBool) else answer
        is_answered = isinstance(other, int) and truth in (True, False)
        if is_answered and size.node.expr.free_symbols and _asked_by_model(sys._getframe(1)):
            question = sympy.Rel(size.node.expr, other, relation, evaluate=False)
            decisions.append(Decision(question, truth, places.running_line(), True, ()))
        return answer

    return mock.patch.object(torch.SymInt, method, record)


@contextlib.contextmanager
def recorded_decisions() -> Iterator[list[Decision]]:
    """The list grows during the block. Afterwards it holds each decision once."""
    decisions: list[Decision] = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(_noting_evaluations(decisions))
        for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
            stack.enter_context(_noting_comparisons(decisions, f"__{relation}__", relation))
        yield decisions
    decisions[:] = dict.fromkeys(decisions)
