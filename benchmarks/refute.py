"""How `refute` judges true theorems, and spoilt ones. Run it as `python -m benchmarks.refute`.

It prints the table of docs/refute.md, and exits with status 1 if a figure is past its limit.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import plb_cli
from benchmarks import theorems
from benchmarks.theorems import THEOREMS, Problem, Theorem
from benchmarks.timing import Limit, command, header, require, row

SETS_OF_SEEDS = 10

Bound = Callable[[Problem, float], float | None]


def _with(bound: Bound, changed: Callable[[Problem], Problem], p: Problem, calls: float) -> float | None:
    return bound(changed(p), calls)


def _scaled(bound: Bound, factor: float, power: float, p: Problem, calls: float) -> float | None:
    value = bound(p, calls**power)
    return None if value is None else factor * value


def spoilt(theorem: Theorem) -> dict[str, Bound]:
    """The spoilt bounds that differ from the theorem's own."""
    bound = theorem.bound
    has_pl = "alpha" in theorem.options
    has_noise = "sigma2" not in theorem.options
    found: dict[str, Bound] = {"lost L": partial(_with, bound, lambda p: replace(p, L=1))}
    if has_pl:
        found["lost τ"] = partial(_with, bound, lambda p: replace(p, tau=1))
    found["lost Δ₀"] = partial(_with, bound, lambda p: replace(p, delta0=1))
    if has_noise:
        found["σ² for σ"] = partial(_with, bound, lambda p: replace(p, sigma2=p.sigma2**2))
        found["lost noise term"] = partial(_with, bound, lambda p: replace(p, sigma2=0))
    found["a tenth"] = partial(_scaled, bound, 0.1, 1)
    found["exponent"] = partial(_scaled, bound, 1e4, 4 / 3)
    return found


def verdict(theorem: Theorem, seed: int = 0) -> str:
    """The floor is asked first, since runs cannot overturn it."""
    warnings.simplefilter("ignore")
    if plb_cli.refute(theorem.bound, **theorem.options)["verdict"][0] == "impossible":
        return "impossible"
    return str(plb_cli.refute(theorem.bound, theorem.method, seed=seed, **theorem.options)["verdict"][0])


def on_a_spoilt_one(name: str, way: str) -> str:
    """The verdict."""
    theorem = THEOREMS[name]
    return verdict(theorem._replace(bound=spoilt(theorem)[way]))


def on_theorems(pool: Executor) -> Iterator[Limit]:
    """Each true theorem, and what has been made of it."""
    header("Theorem", f"`not refuted`, of {SETS_OF_SEEDS}", "Spoilt and `impossible`", "Spoilt and `refuted`", "Missed")
    all_found = []
    for name, theorem in THEOREMS.items():
        true = list(pool.map(partial(verdict, theorem), range(0, 100 * SETS_OF_SEEDS, 100)))
        ways = list(spoilt(theorem))
        found = list(pool.map(partial(on_a_spoilt_one, name), ways))
        cells = []
        for kind in ("impossible", "refuted", "not refuted"):
            cells.append(", ".join(way for way, each in zip(ways, found, strict=True) if each == kind))
        row(name, true.count("not refuted"), *cells)
        all_found += found
        yield Limit(name, true.count("not refuted"), least=SETS_OF_SEEDS)
    print(f"\n{len(all_found) - all_found.count('not refuted')} of {len(all_found)} spoilt bounds are caught.")
    is_caught = verdict(THEOREMS["SGD, smooth"]._replace(method=theorems.sign)) == "refuted"
    yield Limit("signSGD with SGD's bound is refuted", is_caught, least=1)


def _too_fast(exponent: float, p: Problem, calls: float) -> float:
    """Where the constants are the defaults, it has 4/3 of this exponent behind a constant of 1e4."""
    return 1e4 * calls ** (-4 / 3 * exponent)


def on_exponents() -> Iterator[Limit]:
    """In each class alone, with and without noise."""
    for alpha, sigma2 in product((1, 1.25, 1.5, 1.75, 1.9), (0, 1)):
        exponent = alpha / ((4 if sigma2 else 2) - alpha)
        usual = plb_cli.build("tapered", alpha=alpha, budget=1).problem
        table = plb_cli.refute(partial(_too_fast, exponent), alpha=alpha, L=1, tau=usual.tau, delta0=1, sigma2=sigma2)
        yield Limit(f"a better exponent at α = {alpha}, σ² = {sigma2}", table["verdict"][0] == "impossible", least=1)
    for name, sigma2, exponent in (("nonconvex", 0, 1 / 2), ("nonconvex", 1, 1 / 4), ("nonconvex-mss", 1, 1 / 3)):
        bound = partial(_too_fast, exponent)
        table = plb_cli.refute(bound, instance=name, error="least-norm", L=1, delta0=1, sigma2=sigma2)
        yield Limit(f"a better exponent on {name}, σ² = {sigma2}", table["verdict"][0] == "impossible", least=1)


def times() -> Iterator[Limit]:
    """Whole commands, with one job."""
    header("Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "theorem.py")
        file.write_text(Path(theorems.__file__).read_text(encoding="utf-8"), encoding="utf-8")
        smooth = "--bound theorem.py:sgd_smooth --error mean-squared-norm"
        lines = {smooth: 3, "--bound theorem.py:sgd_pl --alpha 2": 3, f"{smooth} --method theorem.py:sgd": 30}
        for line, limit in lines.items():
            seconds, _ = command("refute", *line.split(), given=file)
            row(f"`plb refute {line}`", seconds)
            yield Limit(line, seconds, most=limit)


def main() -> None:
    """Measure everything."""
    with ProcessPoolExecutor() as pool:
        limits = list(on_theorems(pool))
    require([*limits, *on_exponents(), *times()])


if __name__ == "__main__":
    main()
