"""`Function`: the family of a user's own objective."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from plb_cli import theory
from plb_cli.core import Evaluator, Instance, Method, Request, Vector, error_kinds
from plb_cli.core.error_kinds import ErrorKind
from plb_cli.errors import InputError, require_number, require_positive
from plb_cli.families import scaling
from plb_cli.families.fixed import UsersFunction
from plb_cli.theory import Problem
from plb_cli.user import code
from plb_cli.user.functions import convexity
from plb_cli.user.functions import minimum as finding
from plb_cli.user.functions.given import NEGATIVE, ROUNDING, Given
from plb_cli.user.functions.models import Model
from plb_cli.user.functions.of_model import ModelEvaluator, OfModel
from plb_cli.user.functions.starts import Maker, as_start
from plb_cli.user.versions import name_of

SEEDS = 5
"""The default, where each seed is one run that can differ from the others."""

SAME_GRADIENT = 1e-3
"""The relative difference between two gradients at one point that rounding, in any precision, cannot explain."""


class Function(UsersFunction):
    """A function of your own to minimise, for `build`, `sweep`, `run` and `estimate`.

    Args:
        value: From a point, an array in the shape of `x0`, to the function's value.
        gradient: From a point to the exact gradient, in the same shape.
        x0: The starting point, or `make(rng)`, which draws one for each seed with the NumPy generator `rng`.
        minimum: The least value f*, or "find" to search for it. If searches disagree, or if it is "unknown", the
            error is the loss itself. "auto" is as "find", unless the function is shown not to be convex.
        L, alpha, tau: Its class, as far as it is known. Default steps and batches, and GD's bound, follow from them.
        name: What tables and figures call it. Rows have it after `user:`, unless it is given as `file.py:name`.
        sample: `sample(x, rng, batch)` is the mean of `batch` unbiased gradient samples, drawn with the NumPy
            generator `rng`. Methods then get these, unless `sigma2` is set to 0 for the run.
        sigma2: A bound on the variance of one such sample, if you know one.
    """

    def __init__(
        self,
        value: Callable[[Vector], Any],
        gradient: Callable[[Vector], Any],
        x0: ArrayLike | Callable[[np.random.Generator], ArrayLike],
        minimum: float | Literal["auto", "find", "unknown"] = 0.0,
        L: float | None = None,
        alpha: float | None = None,
        tau: float | None = None,
        name: str | None = None,
        *,
        sample: Callable[[Vector, np.random.Generator, int], Any] | None = None,
        sigma2: float | None = None,
    ) -> None:
        if not (callable(value) and callable(gradient) and (sample is None or callable(sample))):
            raise InputError("a Function's value, gradient and sample must be functions of a point")
        if sigma2 is not None and sample is None:
            raise InputError(
                "sigma2 states the variance of a Function's sample; for Gaussian noise, give it to the run"
            )
        self.maker = Maker(x0) if callable(x0) else None
        self.x0 = as_start(self.maker.first() if self.maker else x0)
        self.source = minimum if isinstance(minimum, str) and minimum in ("auto", "find", "unknown") else "stated"
        self.minimum = require_number("minimum", minimum) if self.source == "stated" else 0.0
        if not math.isfinite(self.minimum):
            raise InputError("minimum must be finite")
        self.value = value
        self.gradient = gradient
        self.sample = sample
        self.parts: tuple[Any, ...] = (value, gradient, sample, x0) if self.maker else (value, gradient, sample)
        """What the user wrote. Its source gives the label."""
        self.model: Model | None = None
        self.measures_norm = False
        self.found: dict[str, Any] = {}
        """What one command has worked out from the user's code."""
        stated = {"L": L, "tau": tau, "sigma2": sigma2}
        self.stated = dict.fromkeys(stated, math.nan)
        self.stated |= {key: require_positive(key, each) for key, each in stated.items() if each is not None}
        self.stated_alpha = math.nan if alpha is None else self.alpha(require_number("alpha", alpha))
        own = name or name_of(value)
        if not (isinstance(own, str) and own.isprintable()):
            raise InputError(f"a function's name must be printable text on one line, not {own!r}")
        self.name = f"user:{own}"
        self.title = name or ""

    @classmethod
    def from_torch(cls, model: Any, loss: Callable[..., Any], data: Any = None, **options: Any) -> Self:
        """The loss of a PyTorch model as a function of its trainable parameters, in double precision.

        Args:
            model: A `torch.nn.Module`. Its weights are the starting point, and it is left as it is. Samples are
                computed in its mode, and the measured loss in evaluation mode. Or `make()`,
                which returns a new module. Each seed then trains one of its own.
            loss: `loss(model, *arrays)` is the mean loss on some rows of the data.
            data: A tuple of arrays, such as `(X, y)`, with one row for each example. A gradient sample is one row,
                drawn with replacement. Without data, the function is exact.
            **options: `minimum`, which is "auto" by default here, `L`, `alpha`, `tau`, `sigma2` and `name`.
        """
        from plb_cli.user.functions.torch_model import TorchModel

        return cls._from_model(TorchModel(model, loss, data), options)

    @classmethod
    def from_jax(cls, loss: Callable[..., Any], params: Any, data: Any = None, **options: Any) -> Self:
        """A JAX loss as a function of its parameters, in double precision.

        Args:
            loss: `loss(params, *arrays)` is the mean loss on some rows of the data. It is compiled by `jax.jit`.
            params: Any pytree, or an Equinox module. Its floating-point arrays are the starting point. Or
                `make(key)`, which returns one. Each seed then has a key of its own.
            data, **options: As for `from_torch`.
        """
        from plb_cli.user.functions.jax_model import JaxModel

        return cls._from_model(JaxModel(loss, params, data), options)

    @classmethod
    def _from_model(cls, model: Model, options: dict[str, Any]) -> Self:
        options = {"minimum": "auto", "sample": model.sample if model.data else None} | options
        function = cls(model.value, model.gradient, model.x0, **options)
        function.name = f"user:{function.title or model.name}"
        function.model = model
        function.maker = model.maker
        function.parts = (model.loss, model.make) if model.maker else (model.loss,)
        return function

    def for_command(self) -> Self:
        fresh = copy.copy(self)
        fresh.found = {}
        fresh.measures_norm = False
        return fresh

    def for_budget(self, request: Request, budget: int) -> Instance:
        if request.error in ("", error_kinds.GAP.name):
            return super().for_budget(request, budget)
        by_its_norm = self.for_command()
        by_its_norm.measures_norm = True
        return by_its_norm.build(request.problem(), request)

    def error_kinds(self, instance: Instance) -> Sequence[ErrorKind]:
        """With its own samples, a full gradient at every point would cost far more than the run."""
        if instance.objective.costly_error:
            return [error_kinds.GAP, error_kinds.NORM]
        return [error_kinds.GAP, *error_kinds.NORMS]

    def alpha(self, given: float | None) -> float:
        return self.stated_alpha if given is None else super().alpha(given)

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return self.stated if self.sample else self.stated | {"sigma2": 0.0}

    @property
    def initial_gap(self) -> float:
        """The error at x0, once an instance has been built."""
        return float(self.found["instance"].initial_error)

    def exact_instance(self, problem: Problem) -> Instance:
        if problem.sigma2 == 0 or not self.sample:
            self.require_unbiased("a run with full gradients")
        if not self.found:
            with code.around(self.origin), np.errstate(all="ignore"):
                self.found["instance"] = self._examined(problem)
        instance: Instance = self.found["instance"]
        return replace(instance, problem=replace(problem, delta0=instance.problem.delta0))

    def _examined(self, problem: Problem) -> Instance:
        """Check the function at x0, so that a fault is reported before any run, and find its minimum if need be."""
        given, caveat = self._with_minimum(self._objective())
        gap = given.value(given.start) - given.minimum
        if not (0 < gap < 1e90 or math.isnan(given.minimum)):
            raise InputError(f"at x0, {self.name} must lie above its minimum by less than 1e90, but the gap is {gap:g}")
        resolution = given.slack if given.source == "found" else ROUNDING * abs(given.minimum)
        facts = {} if given.source == "stated" else {"minimum": given.source}
        if self.maker:
            facts["start"] = "drawn"
        if self.model and not self.model.is_plain:
            facts["mode"] = "training"
        has_one_gap = given.source != "unknown" and not self.maker
        return Instance(
            family=self,
            problem=replace(problem, delta0=gap if has_one_gap else math.nan),
            objective=given,
            resolution=0.0 if self.measures_norm else resolution,
            params=facts,
            seeds=SEEDS if self.maker else None,
            caveat=caveat,
        )

    def _objective(self) -> Given:
        shared: dict[str, Any] = {"x0": self.x0, "least": self.minimum, "measures_norm": self.measures_norm}
        if self.model:
            model = copy.copy(self.model)  # the copy has no compiled loss from before
            return OfModel(self.name, OfModel.functions_of(model), model=model, **shared)
        functions = {"value": self.value, "gradient": self.gradient, "sample": self.sample}
        given = Given(self.name, functions, make_start=self._draw_start if self.maker else None, **shared)
        self._require_exact(given)
        return given

    @property
    def why_biased(self) -> str:
        """Why its samples are no unbiased gradients of the loss that is measured, if they are not."""
        return self.model.why_biased if self.model else ""

    def require_unbiased(self, what: str) -> None:
        """Refuse something that needs the gradient of the measured loss."""
        if self.why_biased:
            raise InputError(
                f"{what} does not apply to {self.name}: {self.why_biased}, so training does not follow the gradient of "
                "the loss that is measured. Train it on minibatches of data, or call model.eval() first"
            )

    def require_runnable(self, method: Method) -> None:
        if self.model and self.model.edits_weights and method.library != "torch":
            raise InputError(
                f"{method.name} cannot train {self.name}: {self.why_biased}, and this method keeps a copy of its own. "
                "Use an optimizer of torch, such as torch.optim:SGD"
            )

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        is_model = isinstance(instance.objective, OfModel)
        return ModelEvaluator(instance, seed) if is_model else super().evaluator(instance, seed)

    def _draw_start(self, rng: np.random.Generator) -> Vector:
        assert self.maker
        return as_start(self.maker(rng))

    def _with_minimum(self, given: Given) -> tuple[Given, str]:
        """The objective with the value that its error is measured from, and what a reader must be told of that."""
        if self.source == "stated":
            return given, ""
        if self.measures_norm:
            return replace(given, least=math.nan), ""
        least = given.raw_value(given.start)
        reason = f"The minimum of {self.name} is not known"
        remark = ""
        searched = given.with_weights_pinned()
        if self.source != "unknown" and self.why_biased:
            reason += f", and is not sought: {self.why_biased}"
        elif self.source != "unknown" and given.draws_function:
            reason += ", and is not sought: what is not trained differs between seeds, so each has its own function"
        elif self.source == "auto" and convexity.is_shown_nonconvex(searched):
            reason += ", and is not sought: the loss is not convex"
        elif self.source != "unknown":
            found = finding.find(searched)
            if found.is_trusted:
                return given.with_found_minimum(found.least), (
                    f"The minimum of {self.name}, {found.least:.12g}, was found by L-BFGS in {found.steps} steps, and "
                    f"from {finding.STARTS} starts alike. Gaps are measured from it, and the true minimum may be lower."
                    f"{found.remark}"
                )
            least = found.least
            reason += f": searches from {finding.STARTS} starts ended between {least:.4g} and {found.greatest:.4g}"
            remark = found.remark
        if least < 0:
            raise InputError(f"{reason}, and it gets to {least:.4g}; {NEGATIVE}")
        return replace(given, source="unknown"), f"{reason}. So the error is the loss itself, and is no gap.{remark}"

    def _require_exact(self, given: Given) -> None:
        given.raw_value(given.start)
        first, *others = (given.gradient(given.start) for _ in range(4))
        if any(np.linalg.norm(other - first) > SAME_GRADIENT * np.linalg.norm(first) for other in others):
            raise InputError(
                f"the gradient of {self.name} gives different answers at x0, and it must be exact; a minibatch belongs "
                "in Function(..., sample=f), where f(x, rng, batch) is the mean of batch samples"
            )

    def noisy_instance(self, exact: Instance) -> Instance:
        given = exact.objective
        if not (self.sample and isinstance(given, Given)):
            return replace(super().noisy_instance(exact), seeds=SEEDS if self.measures_norm else None)
        sampled = replace(given, is_sampled=True)
        if not self.model:
            self._require_replayable(sampled, exact.stream(0, "check"))
        seeds = 1 if exact.problem.has_eps else SEEDS
        params = exact.params | {"noise": "sampled"}
        return replace(exact, objective=sampled, params=params, seeds=seeds, stream_name="sampled")

    def _require_replayable(self, sampled: Given, rng: np.random.Generator) -> None:
        with code.around(self.origin), np.errstate(all="ignore"):
            draw = sampled.draw(rng, 2)
            first = sampled.noisy_gradient(sampled.start, draw)
            again = sampled.noisy_gradient(sampled.start, draw)
        if np.linalg.norm(again - first) > SAME_GRADIENT * np.linalg.norm(first):
            raise InputError(
                f"the sample of {self.name} must draw from its argument rng alone, so that points can share a draw"
            )

    def mean_over(self, instance: Instance) -> int | None:
        """With its own samples and no target, each seed is one run. So it is for a gradient norm."""
        if self.measures_norm or (self.sample and not instance.problem.has_eps):
            return None
        return super().mean_over(instance)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """Where the stated α puts GD after 64 to 4096 steps or, without one, from 1e-2 to 1e-8 of the initial gap."""
        instance = self.exact_instance(request.problem())
        if instance.objective.measures == "loss":
            raise InputError(f"a sweep needs a minimum; give eps or a budget. {instance.caveat}")
        alpha = instance.problem.alpha
        with code.around(self.origin):
            seeds = range(SEEDS if self.maker else 1)
            gap = min(instance.for_seed(seed).initial_error for seed in seeds)
        if alpha < 2:
            shares = np.geomspace(64, 4096, 7) ** -theory.exponent(alpha)
        else:
            shares = np.geomspace(1e-2, 1e-8, 7)
        targets = [eps for eps in gap * shares if eps > max(10 * instance.resolution, 1e-280)]
        if len(targets) < 3:
            raise InputError(f"doubles cannot resolve the gaps that a sweep of {self.name} needs; give eps")
        return [request.build(float(scaling.round_down(eps, 6))) for eps in targets]
