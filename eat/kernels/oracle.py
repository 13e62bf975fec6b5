"""Draw secret inputs, and judge outputs against the reference."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from eat.kernels.arena import cloned
from eat.kernels.compare import Comparison, compare, compare_in_place, identical
from eat.kernels.contestant import Call
from eat.kernels.errors import EvalFault
from eat.kernels.problem import Problem
from eat.kernels.results import named
from eat.kernels.settings import Settings


class Answer(NamedTuple):
    returns: dict[str, torch.Tensor]
    written: dict[str, torch.Tensor]


class Oracle:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem, self._settings, self._where = problem, settings, settings.device.where

    def draw(self, name: str, parameters: Mapping[str, Any], round_: int) -> dict[str, Any]:
        self._settings.device.seed(self._settings.seed_for(name, round_))
        with self._where:
            inputs = dict(self._problem.inputs(**parameters))
        if unknown := {*self._problem.in_place, *self._problem.prepare_from} - inputs.keys():
            raise EvalFault(f"The Problem names the inputs {sorted(unknown)}, but `inputs` makes {list(inputs)}.")
        if odd := [name for name, it in inputs.items() if not isinstance(it, torch.Tensor) and _holds_arrays(it)]:
            raise EvalFault(f"The inputs {odd} are or hold arrays. Make each a torch tensor and an input of its own.")
        # What comes from numpy or a file is on the CPU, whatever the default device.
        return {name: it.to(self._where) if isinstance(it, torch.Tensor) else it for name, it in inputs.items()}

    def solve(self, inputs: Mapping[str, Any]) -> Answer:
        copies = {name: cloned(value) for name, value in inputs.items()}
        returns = named(self._problem.reference(*copies.values()))
        written = {name: copies[name] for name in self._problem.in_place}
        if not (returns or written) or not all(isinstance(value, torch.Tensor) for value in returns.values()):
            raise EvalFault("The reference must return tensors, or write the inputs that `in_place` names.")
        return Answer(returns, written)

    def answer_of(self, call: Call) -> Answer:
        returns = {name: view.to(self._where) for name, view in call.returns.items()}
        return Answer(returns, {name: call.arguments[name].to(self._where) for name in self._problem.in_place})

    def judge(self, call: Call, want: Answer, inputs: Mapping[str, Any]) -> Comparison:
        for name, view in call.arguments.items():
            if name not in want.written and not identical(view.to(self._where), inputs[name]):
                return Comparison(0.0, f"it changed its input {name}")
        return self._compare(self.answer_of(call), want, inputs)

    def require_fresh_answers(self, name: str, stale: Answer, fresh: Answer) -> None:
        """If the answer to other inputs passes, a kernel that ignores its inputs would too."""
        old, new = {**stale.returns, **stale.written}, {**fresh.returns, **fresh.written}
        tolerance = self._problem.tolerance_of
        if not any(compare(old[key].to(self._where), new[key], tolerance(key)).mismatch for key in new):
            raise EvalFault(
                f"Workload {name} is degenerate: different random inputs give the same outputs within the tolerance. "
                "Draw the inputs from torch's generator, vary them more, or tighten the tolerance."
            )

    def _compare(self, got: Answer, want: Answer, inputs: Mapping[str, Any]) -> Comparison:
        tolerance = self._problem.tolerance_of
        results = {name: compare(got.returns[name], it, tolerance(name)) for name, it in want.returns.items()}
        for name, tensor in want.written.items():
            results[name] = compare_in_place(got.written[name], tensor, inputs[name], tolerance(name))
        for name, (error, mismatch) in results.items():
            if mismatch:
                return Comparison(error, f"{name}: {mismatch}")
        return Comparison(max(result.error for result in results.values()))


def _holds_arrays(value: Any) -> bool:
    """They would be sent once for a workload, as a plain value is, and not drawn anew for each call."""
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return isinstance(value, torch.Tensor) or bool(getattr(value, "shape", ()))
