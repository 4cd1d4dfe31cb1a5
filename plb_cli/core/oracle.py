"""The counting oracle: all that a method sees of an instance."""

import math
import operator
import threading
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from types import TracebackType
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from plb_cli.core.ending import OTHER_PROCESS, Ending, RunEnded
from plb_cli.core.evaluator import Evaluator
from plb_cli.core.hints import Hints
from plb_cli.core.instance import Instance
from plb_cli.core.objective import Layout, Vector
from plb_cli.core.recorder import Outcome, Recorder, recorder_for
from plb_cli.core.schedules import Batch
from plb_cli.core.told import ToldProblem
from plb_cli.errors import InputError, RunError, require_count

NOT_ZERO_RESPECTING = (
    "The method queried or reported a coordinate that no answer had revealed, so it is not zero-respecting and the "
    "unrotated chain's lower bound does not cover it. Use --rotate to hide the coordinates from it."
)
RANDOMISED = "The method drew random numbers, and the resisting oracle's bound covers deterministic methods only."
SAME_DRAW = (
    "The optimizer chose a point after an answer, and queried it on the same minibatch. That can reuse a lucky draw, "
    "which no bound covers."
)
SINGLE_RUN = "This bound is on the mean error over many runs, not on when one run first reaches eps."

UNANSWERED = object()
"""Stands for the draw of a query that asks for no gradient."""


class Oracle:
    """Answers a method's queries, counts them, measures its error, and ends the run.

    The error is that of each queried point or, from the first `report` on, of each reported one.

    Use it in a `with` block: the block is left as soon as the error is at most ε, the budget is spent, or the run
    diverges. Every array that goes in or out is a copy, so a method may change it freely.

    Args:
        instance: What `plb_cli.build` returns.
        budget: The most calls that are answered.
        seed: Fixes the noise, the hidden parts of the instance, and `rng`.
        recorder, evaluator: For plb's own use.
    """

    def __init__(
        self,
        instance: Instance,
        budget: int,
        seed: int = 0,
        *,
        recorder: Recorder | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        if instance.budget is not None and require_count("budget", budget) > instance.budget:
            raise InputError(f"this instance was built for a budget of {instance.budget:g} calls, and takes no more")
        self._recorder = recorder or recorder_for(instance.for_seed(seed), require_count("budget", budget))
        self._instance = self._recorder.instance
        self._seed = seed
        if recorder is None and instance.lower_bound is not None and instance.mean_over():
            self._recorder.withhold_bound(SINGLE_RUN)
        self._evaluator = evaluator or self._instance.evaluator(seed)
        self._ending = Ending(self._recorder)
        self._turn = threading.Lock()  # a method's threads query one at a time
        self._batch = 1
        self._draws = 0
        self._growing_batch = cache(self._instance.growing_batch)
        self._failure: Exception | None = None
        self._budget = int(budget)
        self._reporting = False
        self._measures_all = not self._recorder.is_lazy
        self._unmeasured: tuple[int, Vector] | None = None
        """The latest answer of the method with its calls, if measuring it has been put off."""
        if math.isnan(self._recorder.initial):
            self._unmeasured = 0, self._instance.x0

    @cached_property
    def problem(self) -> ToldProblem:
        """α, ε, L, τ, Δ₀, σ² and the dimension."""
        return ToldProblem.of(self._instance.problem, self._instance.dimension)

    @property
    def is_exact(self) -> bool:
        """Whether gradients come without noise."""
        return self._instance.exact

    @property
    def gives_values(self) -> bool:
        """Whether `value_and_gradient` is answered: without noise, or on a model with data."""
        return self.is_exact or self._instance.objective.has_minibatch_values

    @property
    def x0(self) -> Vector:
        """The starting point."""
        return self._instance.x0

    @cached_property
    def hints(self) -> Hints:
        """What a tuning knows of the instance: above all SGD's `step` and `batch`, and a `length`."""
        return self._instance.hints()

    @cached_property
    def rng(self) -> np.random.Generator:
        """The method's own random numbers, apart from the oracle's."""
        if self._instance.covers == "deterministic methods":
            self._recorder.withhold_bound(RANDOMISED)
        return self._instance.stream(self._seed, "method")

    @property
    def calls(self) -> int:
        """The calls answered so far."""
        return self._recorder.spent

    @property
    def budget(self) -> int:
        """The most calls that this run may make, for a schedule to fit."""
        return self._budget

    @property
    def has_target(self) -> bool:
        """Whether the run ends at an error of `problem.eps`. If not, what counts is its answer at the budget."""
        return self._instance.budget is None

    @property
    def layout(self) -> Layout:
        """The shapes of the arrays that a point is made of, such as a model's weights."""
        return self._instance.objective.layout

    @cached_property
    def samples(self) -> int:
        """How many samples `index` chooses from; 0 where a method cannot choose."""
        return self._instance.objective.samples

    @property
    def outcome(self) -> Outcome:
        """How the run went."""
        self._settle()
        return self._recorder.outcome()

    def gradient(self, x: ArrayLike, batch: Batch | str = 1, *, index: int | None = None) -> Vector:
        """The mean of `batch` gradient samples at x, for `batch` calls. A growing batch goes by the draws so far."""
        with self._turn:
            if batch != self._batch:
                self._use_batch(batch)
            self._draws += 1
            draw = self._evaluator.draw(self._batch) if index is None else self._sample(index)
            return self._query(x, draw, self._batch)[1]

    def gradients(
        self, points: Iterable[ArrayLike], batch: Batch | str = 1, *, index: int | None = None
    ) -> list[Vector]:
        """Gradient samples at several points on one shared draw, for `batch` calls a point."""
        points = list(points)
        if self._instance.exact:  # there is no draw to share, so each point is a query of its own
            return [self.gradient(x, batch, index=index) for x in points]
        with self._turn:
            self._use_batch(batch)
            self._draws += 1
            draw = self._evaluator.draw(self._batch) if index is None else self._sample(index)
            fronts = self._evaluator.fronts
            before = fronts.copy()
            after = fronts.copy()
            answers = []
            for x in points:
                answers.append(self._query(x, draw, 0)[1])
                np.maximum(after, fronts, out=after)
                if self._evaluator.watching:  # all the points were chosen before any of these answers was seen
                    fronts[:] = before
            fronts[:] = after
            self._pay(self._batch * len(points))
            return answers

    def shared_draw(self, batch: Batch) -> Callable[[ArrayLike, bool], Vector]:
        """For plb's adapters: a function that answers point after point on one draw, until the next draw is made.

        Its second argument says that the point was fixed before the draw. Any other may have been chosen after an
        answer, and could return to a lucky coin. So the bound stays only if it uses nothing that this draw revealed.
        """
        evaluator = self._evaluator
        recorder = self._recorder
        draw = self.next_draw(batch)
        size = self._batch
        before = evaluator.fronts.copy()
        start = recorder.spent

        def gradient(x: ArrayLike, was_fixed: bool) -> Vector:
            if was_fixed or recorder.spent == start or not recorder.bound_applies or evaluator.strayed:
                return self._query(x, draw, size)[1]
            point = self._instance.point(x)
            chains = zip(evaluator.chains, before, strict=True)
            if not evaluator.watching or any(point[chain][front:].any() for chain, front in chains):
                recorder.withhold_bound(SAME_DRAW)
            return self._query(point, draw, size)[1]

        return gradient

    def objective_in(self, library: str) -> Any:
        """For plb's adapters: the objective of a model of their own library, or None. They differentiate it alone."""
        return self._instance.objective.in_library(library)

    def next_draw(self, batch: Batch | str) -> Any:
        """For those adapters: the next minibatch."""
        if batch != self._batch:
            self._use_batch(batch)
        self._draws += 1
        return self._evaluator.draw(self._batch)

    def pay_at(self, x: ArrayLike) -> None:
        """For those adapters: count and measure a query on the latest minibatch, without answering it."""
        self._query(x, UNANSWERED, self._batch)

    def value(self, x: ArrayLike) -> float:
        """f(x), for one call. Exact instances only."""
        self._require_exact()
        with self._turn:
            return self._evaluator.value(x, self._query(x, UNANSWERED, 1)[0])

    def value_and_gradient(self, x: ArrayLike, batch: Batch | str = 1) -> tuple[float, Vector]:
        """f(x) and ∇f(x), for `batch` calls. On a model with data, both are those of one minibatch."""
        if not self.gives_values:
            self._require_exact()
        with self._turn:
            return self.value_and_gradient_on(x, self.next_draw(batch))

    def value_and_gradient_on(self, x: ArrayLike, draw: Any) -> tuple[float, Vector]:
        """For plb's adapters: the same on the latest draw, which several points may share."""
        if self.is_exact:
            error, answer = self._query(x, draw, self._batch)
            return self._evaluator.value(x, error), answer
        self.pay_at(x)
        try:
            with np.errstate(all="ignore"):
                loss, answer = self._instance.objective.on_a_minibatch(self._instance.point(x), draw)
        except RunError as failure:
            self._fail(failure)
        return float(loss), answer

    def report(self, x: ArrayLike) -> None:
        """Name x as the method's answer so far, for free. From now on only reports decide the error and the end."""
        with self._turn:
            if self._recorder.status:
                self._ending.leave()
            if not self._reporting:
                self._recorder.forget_earlier_points()
            self._reporting = True
            try:
                self._take_as_answer(self._instance.point(x))
            except RunError as failure:
                self._fail(failure)
            if self._recorder.status:
                self._explain_divergence(x)
                self._ending.leave()

    def submit(self, x: ArrayLike) -> None:
        """End the run with x as the method's answer. It is measured for free, and no other point counts."""
        self._reporting = False
        self.report(x)
        self._recorder.status = "stopped"
        self._ending.leave()

    def declare(self, trait: str) -> None:
        """For plb's adapters: pass on something that is known of an optimizer only once it has been made."""
        self._recorder.declared.add(trait)

    def __enter__(self) -> Self:
        self._ending.thread = threading.current_thread()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self._settle()
        if self._failure:
            raise self._failure
        # Once the run has ended, an error is only the method's way of passing that on.
        return isinstance(error, RunEnded | Exception | SystemExit) and self._recorder.status is not None

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # a true copy would answer for free

    __copy__ = __deepcopy__

    def __reduce__(self) -> NoReturn:
        raise InputError(OTHER_PROCESS)

    def _query(self, x: ArrayLike, draw: Any, calls: int) -> tuple[float, Any]:
        """Measure x, end the run if that settles it, and pay. Returns the error and the answer."""
        recorder = self._recorder
        evaluator = self._evaluator
        if recorder.status:
            self._ending.leave()
        try:
            if not self._measures_all:
                error = math.nan
                answer = self._query_without_measuring(x, draw, calls)
            else:
                error, answer = (evaluator.error(x), None) if draw is UNANSWERED else evaluator.query(x, draw)
                if self._reporting:
                    recorder.check_query(error)
                else:
                    recorder.observe(recorder.index + 1, recorder.spent, error)
        except RunError as failure:
            self._fail(failure)
        spent = recorder.spent + calls
        if recorder.status or spent > recorder.budget:
            self._explain_divergence(x)
            self._end_at_budget()
        recorder.spent = spent
        return error, answer

    def _query_without_measuring(self, x: ArrayLike, draw: Any, calls: int) -> Vector | None:
        """A model's buffers move with each answer. So x is measured first, and answered only if that is paid for."""
        recorder = self._recorder
        point = self._instance.point(x)
        if not np.isfinite(point).all():
            self._unmeasured = None
            recorder.check_query(math.nan)
        elif not self._reporting:
            self._take_as_answer(point)
        if draw is UNANSWERED or recorder.status or recorder.spent + calls > recorder.budget:
            return None
        return self._evaluator.answer(point, draw)

    def _take_as_answer(self, point: Vector) -> None:
        """Where the error is costly, only the trace's points are measured, and the last."""
        recorder = self._recorder
        recorder.index += 1
        self._unmeasured = recorder.spent, point
        if self._measures_all or recorder.index >= recorder.next_traced:
            self._measure_answer()

    def _measure_answer(self) -> None:
        if self._unmeasured:
            calls, x = self._unmeasured
            self._unmeasured = None
            self._recorder.observe_answer(calls, self._evaluator.reported_error(x))

    def _explain_divergence(self, x: ArrayLike) -> None:
        """A point that is NaN may come from a constant that the function does not state. No step would mend that."""
        if self._recorder.status == "diverged" and np.isnan(self._instance.point(x)).any():
            try:
                self.problem.blame_for_a_nan(self._instance.name)
            except InputError as error:
                self._fail(error)

    def _fail(self, failure: Exception) -> NoReturn:
        """A user's function has failed, and the method must not hide that."""
        self._failure = failure
        self._recorder.status = "stopped"
        self._ending.leave()

    def _end_at_budget(self) -> NoReturn:
        self._recorder.status = self._recorder.status or "budget"
        self._ending.leave()

    def _pay(self, calls: int) -> None:
        if self._recorder.spent + calls > self._recorder.budget:
            self._end_at_budget()
        self._recorder.spent += calls

    def _use_batch(self, batch: Any) -> None:
        if isinstance(batch, str):
            batch = self._growing_batch(batch)
        if callable(batch):
            batch = int(batch(self._draws + 1))
        if not (1 <= batch < 1e300 and batch == int(batch)):
            raise ValueError(f"batch must be a whole number of at least 1, not {batch}")
        self._batch = int(batch)

    def _sample(self, index: int) -> Any:
        if not self.samples:
            raise InputError(f"the method picks a sample by index, which {self._instance.name} does not allow")
        if not 0 <= operator.index(index) < self.samples:
            raise ValueError("index must lie in range(oracle.samples)")
        return self._instance.objective.sample(int(index))

    def _require_exact(self) -> None:
        if self._instance.objective.has_minibatch_values:
            raise InputError("the method asks for the loss on all rows; use oracle.value_and_gradient(x, batch=b)")
        if not self._instance.exact:
            raise InputError(
                f"the method asks for function values, but the noisy oracle of {self._instance.name} gives gradient "
                "samples only (Definition 2.7); use oracle.gradient, or sigma2 = 0"
            )

    def _settle(self) -> None:
        if not self._failure:
            self._measure_answer()
        if self._evaluator.strayed:
            self._recorder.withhold_bound(NOT_ZERO_RESPECTING)
