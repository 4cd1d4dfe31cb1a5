"""The measurements behind the figures. Each returns the table that is saved beside its picture."""

import math
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from plb_cli import theory
from plb_cli.analysis import fit_rate, folder
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.claims.ours import perturbed
from plb_cli.core import Instance, Method, Oracle, Run, Vector
from plb_cli.core.schedules import Batch, Schedule
from plb_cli.engine import comparison
from plb_cli.engine.experiment import Experiment, grids_to_compare_on
from plb_cli.engine.measure import measure
from plb_cli.engine.notes import Notes
from plb_cli.engine.plan import Options, plan
from plb_cli.engine.runner import Runner, to_row, to_trace
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import complete
from plb_cli.engine.workers import Workers
from plb_cli.families import request
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.gated import function as gated
from plb_cli.families.tapered import function as tapered
from plb_cli.families.tapered.classes import TaperedFamily
from plb_cli.families.yfl import function as yfl
from plb_cli.user import loading

BUDGETS_OF_GD = (250, 500, 1000, 2000)
BUDGETS_OF_SGD = {1: (1e6, 1e7, 1e8, 1e9), 1.25: (1e8, 1e9, 1e10, 1e11), 1.5: (1e7, 1e9, 1e11, 1e13)}
"""For each α."""


def _sweep(name: str, alpha: float | None = None, long: bool = True) -> list[Instance]:
    return request(name, alpha).sweep(long)


def _runs(instances: Iterable[Instance], method: str | Method, options: Options | None = None) -> list[Run]:
    return plan(instances, [loading.method(method)], options or Options())


def _traces(runs: list[Run], every: int = 3) -> pd.DataFrame:
    """The first points of each run's trace, every few of the others, and the last."""
    outcomes = [(run, measure(run)) for run in runs]
    traces = pd.DataFrame([point for run, outcome in outcomes for point in to_trace(to_row(run, outcome), outcome)])
    place = traces.groupby((traces["calls"] == 0).cumsum()).cumcount()
    return traces[(place % every == 0) | (place < 10) | traces["status"].notna()]


def _sgld(oracle: Oracle, step: float, batch: Batch, schedule: Schedule) -> None:
    """SGD with added normal noise, at the temperature ε/(2·dimension), where ε is the floor."""
    x = oracle.x0
    while True:
        present_step = step * schedule()
        deviation = math.sqrt(present_step * oracle.problem.eps / len(x))
        x = x - present_step * oracle.gradient(x, batch) + deviation * oracle.rng.standard_normal(len(x))


def _sign(oracle: Oracle, step: float, batch: Batch, schedule: Schedule) -> None:
    """x ← x − step·sign(g)."""
    x = oracle.x0
    while True:
        x = x - step * schedule() * np.sign(oracle.gradient(x, batch))


SGLD = Method("SGLD", _sgld)
SIGN = Method("signSGD", _sign)


class _Watched(Oracle):
    """An oracle that keeps the points that it is asked about."""

    def __init__(self, instance: Instance, budget: int, seed: int) -> None:
        super().__init__(instance, budget, seed)
        self.visits: list[tuple[int, Vector]] = []

    def gradient(self, x: ArrayLike, batch: Any = 1, *, index: int | None = None) -> Vector:
        self.visits.append((self.calls, np.array(x)))
        return super().gradient(x, batch, index=index)


def _visits(run: Run) -> list[tuple[int, Vector]]:
    """Each point that a run queries, with the calls that it had made before."""
    with _Watched(run.instance, run.budget, run.seed or 0) as oracle:
        run.method.function(oracle, **run.arguments_with(oracle))
    return oracle.visits


class Lab:
    """Makes each measurement once, however many figures show it."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers

    def _rows(self, runs: list[Run]) -> pd.DataFrame:
        finished = complete(Runner(Notes()).run(runs), self.workers)
        return pd.DataFrame([each.row for each in finished])

    @cached_property
    def gd_rates(self) -> pd.DataFrame:
        """`run-gd --sweep` at each α."""
        return self._rows([run for alpha in theory.ALPHAS for run in _runs(_sweep("yfl", alpha), "gd")])

    @cached_property
    def sgd_rates(self) -> pd.DataFrame:
        """`run-sgd --sweep` at each α. Textbook batches are so large that two seeds show all the spread there is."""
        sweeps = [instance for alpha in theory.ALPHAS for instance in _sweep("gated", alpha)]
        return self._rows(_runs(sweeps, "sgd") + _runs(sweeps, "sgd", Options("textbook", seeds=2)))

    @cached_property
    def fits(self) -> pd.DataFrame:
        """`fit-rate` on the two tables above."""
        return pd.concat([fit_rate.fit(rows)[0] for rows in (self.gd_rates, self.sgd_rates)])

    @cached_property
    def smooth_rates(self) -> pd.DataFrame:
        """The default sweeps of the two mean-squared-smooth instances, at each α."""
        pairs = ("gated-mss", "page"), ("gated-mss", "sgd"), ("quadratic-pl", "sgd")
        return self._rows(
            [run for name, method in pairs for alpha in theory.ALPHAS for run in _runs(_sweep(name, alpha), method)]
        )

    def all_fits(self) -> pd.DataFrame:
        """The fits of every oracle in Table 1."""
        return pd.concat([self.fits, fit_rate.fit(self.smooth_rates)[0]])

    def budgets(self) -> pd.DataFrame:
        """GD and SGD for several budgets on `tapered`."""
        runs = []
        for alpha, budgets in BUDGETS_OF_SGD.items():
            runs += _runs(map(request("tapered", alpha, sigma2=0).for_budget, BUDGETS_OF_GD), "gd")
            runs += _runs(map(request("tapered", alpha).for_budget, budgets), "sgd")
        return self._rows(runs)

    def tapered(self) -> pd.DataFrame:
        """Traces of GD and of SGD on one function."""
        exact = request("tapered", 1.5, sigma2=0).for_budget(2000)
        noisy = request("tapered", 1.5).for_budget(1e12)
        return _traces(_runs([exact], "gd") + _runs([noisy], "sgd", Options(seeds=50)), every=5)

    def why(self) -> pd.DataFrame:
        """How many links GD has revealed after each call, how many three runs of `ideal` have, and the links' sizes."""
        rows: list[tuple[object, ...]] = []
        for panel, sigma2, method, budget, seeds in (("exact", 0, "gd", 40, 1), ("noisy", 1, "ideal", 1500, 3)):
            for run in _runs([request("tapered", 1.5, sigma2=sigma2).for_budget(budget)], method, Options(seeds=seeds)):
                rows += [(panel, run.seed or 0, calls, np.count_nonzero(x)) for calls, x in _visits(run)]
        links = TaperedFamily().links(request("tapered", 1.5).problem())
        rows += [("wait", 0, links.waits[r], r) for r in range(11)]
        rows += [("sizes", 0, r + 1, 22 * links.weights[r]) for r in range(10)]
        return pd.DataFrame(rows, columns=["panel", "seed", "x", "y"])

    def classes(self) -> pd.DataFrame:
        """Tuned SGD on the default sweep of each class's tapered chain."""
        sweeps = _sweep("tapered", 1.5) + _sweep("tapered", 2) + _sweep("nonconvex") + _sweep("nonconvex-mss")
        return self._rows(_runs(sweeps, "sgd"))

    def all_methods(self, title: str) -> tuple[pd.DataFrame, Figure]:
        """The table and the figure of `compare` on the rotated form."""
        instance = request("tapered", 1.5, rotate=True).for_budget(1e5)
        experiment = Experiment([instance], ["sgd", "sgd-momentum", "adam", SGLD])
        return self._compared(experiment, PlotOptions((9, 4.2), title))

    def sign(self, title: str) -> tuple[pd.DataFrame, Figure]:
        """The same for signSGD and SGD, with a batch of 1 and three budgets."""
        grids = grids_to_compare_on([], {"alpha": 1.5}, budgets=3)
        experiment = Experiment(grids, [SIGN, "sgd"], params=[("batch", [1])], budgets=[300, 3000, 30_000])
        return self._compared(experiment, PlotOptions((9, 4.2), title))

    def _compared(self, experiment: Experiment, plot: PlotOptions) -> tuple[pd.DataFrame, Figure]:
        with tempfile.TemporaryDirectory() as out:
            summary = folder.Summary.of(comparison.compare(experiment, Session(out=Path(out), jobs=self.workers.count)))
            figure, _ = folder.write(summary, Path(out), plot)
        return summary.table, figure

    def link(self) -> pd.DataFrame:
        """One block of `tapered` in the plane, with its gate open and its direction along the first axis."""
        first, second = np.meshgrid(np.arange(-16, 24.1, 0.5), np.arange(0, 14.1, 0.5))
        points = np.column_stack([first.ravel(), second.ravel()])
        d = np.linalg.norm(points - (tapered.TARGET, 0), axis=1)
        walls = (tapered.beyond_wall(points, np.array([[1.0, 0.0]])) ** 2).sum(axis=1) / 8
        values = {"d": d, "well": tapered.well(d), "link": tapered.link(d), "gate": tapered.gate(d), "wall": walls}
        return pd.DataFrame({"along": points[:, 0], "across": points[:, 1]} | values).round(4)

    def stack(self) -> pd.DataFrame:
        """Traces of several methods that spend 8192 calls on `yfl-stack`."""
        instance = request("yfl-stack", 1.5).for_budget(8192)
        return _traces([run for name in ("gd", "heavy-ball", "nesterov", "polyak") for run in _runs([instance], name)])

    def methods(self) -> pd.DataFrame:
        """The deterministic built-in methods on `plb run`'s sweep."""
        names = "gd", "heavy-ball", "nesterov", "cg", "lbfgs", "polyak", "ideal"
        return self._rows([run for name in names for run in _runs(_sweep("yfl", 1.5, long=False), name)])

    def arjevani_rates(self) -> pd.DataFrame:
        """The three default sweeps of Arjevani et al."""
        pairs = ("arjevani-bv", "sgd"), ("arjevani-mss", "page"), ("quadratic", "sgd")
        return self._rows([run for name, method in pairs for run in _runs(_sweep(name), method)])

    def convergence(self) -> pd.DataFrame:
        """Traces of the two headline commands and of GD on Example B.1."""
        runs = _runs([request("yfl", 1.5).build(1e-3), request("example-B.1", 1.5).build(1e-9)], "gd")
        runs[1:1] = _runs([request("gated", 1.5).build(1e-3)], "sgd", Options(seeds=3))
        return _traces(runs)

    def crossover(self) -> pd.DataFrame:
        """Tuned SGD for several σ, down a range of ε that starts where the step, not the noise, limits it."""
        requests = [request("gated", 1.5, sigma2=sigma2) for sigma2 in (0, 1e-6, 1e-4, 1e-2)]
        instances = [each.build(float(f"{eps:.3g}")) for each in requests for eps in np.logspace(-2, -9, 15)]
        return self._rows(_runs(instances, "sgd", Options(seeds=8)))

    def dependence(self) -> pd.DataFrame:
        """Calls at one ε as L, τ or σ² is multiplied, starting from the shortest chain of each sweep."""
        runs = []
        labels = []
        for name, method, parameters in (("yfl", "gd", ("L", "tau")), ("gated", "sgd", ("L", "tau", "sigma2"))):
            for parameter in parameters:
                for alpha in (1, 1.5, 1.9):
                    base = _sweep(name, alpha)[0].problem
                    predicted = (2 if method == "gd" else 4) / alpha if parameter == "tau" else 1
                    for factor in np.geomspace(1, 4 if parameter == "tau" else 16, 5).tolist():
                        varied = request(name, alpha, **{parameter: factor * getattr(base, parameter)})
                        seeds = _runs([varied.build(base.eps)], method)
                        runs += seeds
                        labels += [(method, parameter, alpha, base.eps, factor, predicted)] * len(seeds)
        rows = self._rows(runs)
        table = pd.DataFrame(labels, columns=["method", "parameter", "alpha", "eps", "factor", "predicted"])
        return table.assign(seed=rows["seed"], calls=rows["oracle_calls"].where(rows["status"] == "reached"))

    def containment(self) -> pd.DataFrame:
        """How often SGD leaves the sublevel set: with the proved schedule, and with a constant step and batch."""
        return pd.concat([self._exits_on_schedule(), self._exits_at_constant_batch()])

    def _exits_on_schedule(self) -> pd.DataFrame:
        rows = []
        runs = 40_000
        for errors in (perturbed.gaussian, perturbed.heavy_tailed, perturbed.rare_kicks):
            for eps in (0.4, 0.2, 0.1, 0.05):
                instance = request("example-A.1", 1, sigma2=4).build(eps)
                _, left = perturbed.whole_schedule(instance, errors, instance.stream(0, errors.__name__), runs)
                bound = eps / (2 * instance.error(instance.x0))
                rows.append({"errors": errors.__name__, "eps": eps, "bound": bound, "runs": runs, "left": left})
        return pd.DataFrame(rows)

    def _exits_at_constant_batch(self) -> pd.DataFrame:
        """On the chain with m = 16 and q = 2^−14."""
        instance = request("gated", 1.5, tau=2400).build(2.0**-13)
        runs = []
        for step in (2.0**-k for k in range(10, 3, -1)):
            for batch in (2**k for k in range(3, 11)):
                budget = int(3 * instance.objective.length * max(batch / step, 1 / (instance.q or 1)))
                runs += _runs([instance], "sgd", Options(None, {"step": [step], "batch": [batch]}, [budget], seeds=20))
        rows = self._rows(runs)
        cells = rows.assign(reached=rows["status"] == "reached").groupby(["step", "batch", "q", "budget"])
        return cells.agg(runs=("seed", "size"), left=("left_sublevel", "sum"), reached=("reached", "sum")).reset_index()

    def blocks(self) -> pd.DataFrame:
        """The scalar functions that the chains are made of."""
        near_one = np.linspace(0.875, 1.125, 129)
        line = np.linspace(-1.5, 2.5, 129)
        functions: dict[str, tuple[Vector, Callable[[Vector], ArrayLike]]] = {
            "v": (near_one, lambda s: [yfl.v_sum(np.array([value])) for value in s]),
            "v′": (near_one, lambda s: yfl.v_slope(1 - s)),
            "B": (line, gated.well),
            "Θ": (line, gated.theta),
            "φ": (line, gated.phi),
            "Φ": (line, arjevani.phi),
            "Ψ": (line, arjevani.psi),
            "Γ": (line, arjevani.gamma),
        }
        return pd.concat(
            pd.DataFrame({"block": name, "t": t, "value": np.asarray(function(t)).round(6)})
            for name, (t, function) in functions.items()
        )

    def fronts(self) -> pd.DataFrame:
        """The iterate at about a hundred moments of one run on each chain."""
        rows = []
        for name, method, instance in (
            ("GD, deterministic chain", "gd", request("yfl", 1.5).build(2.3e-3)),
            ("SGD, stochastic chain", "sgd", request("gated", 1.5, tau=2400).build(6.25e-5)),
            ("SGD, chain of Arjevani et al.", "sgd", request("arjevani-bv").build(1.85e-3)),
        ):
            (run,) = _runs([instance], method, Options(seeds=1))
            visits = _visits(run)
            for calls, x in visits[:: max(1, len(visits) // 100)]:
                point = {f"y{i}": round(value, 2) for i, value in enumerate(instance.to_chain(x).tolist(), 1)}
                rows.append({"run": name, "q": instance.q or 1, "calls": calls} | point)
        return pd.DataFrame(rows)
