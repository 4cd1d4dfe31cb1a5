"""Faults to plant in the product, each with claims that it must make fail. Every checkable claim stands here."""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from plb_cli import theory
from plb_cli.core import error_kinds, sampling
from plb_cli.core.instance import Instance
from plb_cli.core.objective import prog
from plb_cli.core.recorder import Recorder
from plb_cli.families import chains, clipping, examples, fast, quadratic, scaling, skewed
from plb_cli.families.arjevani import family as arjevani_family
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.gated import constants, smooth
from plb_cli.families.gated import family as gated_family
from plb_cli.families.gated import function as gated
from plb_cli.families.tapered import all_methods
from plb_cli.families.tapered import function as tapered
from plb_cli.families.tapered import sizes as tapered_sizes
from plb_cli.families.tapered.classes import RotatedTaperedFamily
from plb_cli.families.tapered.sizes import Sizes
from plb_cli.families.yfl import family as yfl_family
from plb_cli.families.yfl import function as yfl
from plb_cli.families.yfl import kernel as yfl_kernel
from plb_cli.families.yfl import stack
from plb_cli.families.yfl.resisting import Resisting
from plb_cli.families.yfl.stack import Stack
from plb_cli.loops import sampled
from plb_cli.loops import yfl as yfl_loop
from plb_cli.methods import proved, recursive
from plb_cli.user.functions.given import Given

CACHED = (
    gated._solve,
    stack.scaled,
    tapered_sizes.in_pl_class,
    tapered_sizes.shares_of_the_force,
    tapered_sizes.without_pl,
)


def forget():
    """Empty the caches that hold results of the formulas, so that a planted fault neither hides nor lingers."""
    for function in CACHED:
        function.cache_clear()


def wrap(owner, name, change):
    """Replace a function by change(its result, its arguments)."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments: change(original(*arguments), *arguments)


def times(owner, name, factor):
    return wrap(owner, name, lambda result, *_: result * factor)


def plus(owner, name, amount):
    return wrap(owner, name, lambda result, *_: result + amount)


def after_init(owner, change):
    return wrap(owner, "__init__", lambda _, self, *arguments: change(self) and None)


def certified(**changes):
    table = constants.GATED_CONSTANTS
    return constants, "GATED_CONSTANTS", table | {"certified": replace(table["certified"], **changes)}


def hides_nothing(owner):
    return owner, "noisy_gradient", lambda self, y, draw: self.gradient(y)


def never_refreshing(oracle, x, step, batches, refreshes, steps=recursive.recursive_steps):
    return steps(oracle, x, step, batches, (False for _ in refreshes))


def steeper_gate(t):
    u = np.minimum(np.maximum(2 * t - 1, 0), 1)
    return u * u * u * (10 + u * (6 * u - 15))


PATCHES = {
    "C_PL too small": (yfl, "PL", 1.47),
    "yfl smoothness too small": (yfl, "SMOOTHNESS", 36.0),
    "wrong sign in v′": times(yfl, "v_slope", -1),
    "v not flat at 1": plus(yfl, "v_slope", 2.0**-40),
    "v below zero": plus(yfl, "v_sum", -(2.0**-30)),
    "v a hundred times too high": times(yfl, "v_sum", 100),
    "q_m below zero": plus(yfl, "quadratic", -1),
    "q_m too steep": times(yfl, "quadratic_gradient", 2),
    "floor too high": (yfl, "V_AT_ONE", 0.5),
    "upper bound too small": wrap(theory, "gd_calls_bound", lambda calls, problem: calls // 4 + 1),
    "rate too small": plus(theory, "log_rate", -9),
    "wrong scaling exponent": times(scaling, "log_amplitude", Decimal("0.99")),
    "wrong gradient unit": (Instance, "gradient_unit", property(lambda self: self.scale)),
    "wrong minimum": (Instance, "minimum", property(lambda self: self.scale)),
    "an oracle that does not resist": (Resisting, "meet", lambda self, y: None),
    "a rotation that stretches": times(Resisting, "gradient", 2),
    "lower bound of yfl too high": times(yfl_family._Scaled, "calls_at", 10),
    "lower bound of gated too high": wrap(
        gated_family._Scaled, "calls_at", lambda calls, self, *at: 3 * calls * at[2] ** 0.1
    ),
    "lower bound of gated too low": times(gated_family._Scaled, "calls_at", 1e-20),
    "a bump in φ": wrap(gated, "phi", lambda phi, t: phi + np.maximum(5 - (t + 40) ** 2, 0)),
    "Θ with a slope of 3.75": (gated, "theta", steeper_gate),
    "leaking gate": plus(gated, "theta", 2.0**-40),
    "Θ′ too steep": times(gated, "theta_slope", 1.001),
    "wrong sign in φ′": times(gated, "phi_slope", -1),
    "φ′ too steep": times(gated, "phi_slope", 100),
    "φ too high": times(gated, "phi", 30),
    "B′ with no dip": (gated, "well_slope", lambda t: 0 * t),
    "φ upside down": times(gated, "phi", -1),
    "a well without walls": (gated, "well", lambda t: 2 * (1 - gated.theta(t))),
    "shallow well": times(gated, "well", 0.4),
    "well not coercive in its tails": wrap(gated, "well", lambda well, t: well - t * t / 2),
    "a gradient far too small": times(gated.Gated, "gradient", 2.0**-12),
    "a gradient far too small under clipping": times(clipping.Clipped, "gradient", 2.0**-12),
    "a regulariser of the wrong sign": (gated, "ETA", -1 / 20),
    "biased oracle": times(chains.BernoulliChain, "noisy_gradient", 1 + 2.0**-50),
    "noise forty times too large": wrap(
        chains.BernoulliChain, "noisy_gradient", lambda g, self, y, draw: 40 * g - 39 * self.gradient(y)
    ),
    "oracle that hides nothing": hides_nothing(chains.BernoulliChain),
    "sampler stuck at zero": wrap(sampling, "reveal_weights", lambda w, rng, b, q, n: w * (q > 6e-17)),
    "sampler that always reveals": wrap(sampling, "reveal_weights", lambda w, *_: 0 * w + 1),
    "clipping without its Jacobian": (clipping.Clip, "jacobian", lambda self, x, vector: vector),
    "a Jacobian twenty times too large": times(clipping.Clip, "jacobian", 20),
    "minimum taken as zero": (gated, "minimum", lambda length: 0.0),
    "L₀ too small": certified(smoothness=49.0),
    "PŁ constant too small": certified(quadratic_pl=22.9),
    "initial gap too small": certified(gap=4.02),
    "c₀ too large": certified(c0=1.5),
    "gradient floor too high": (constants, "CERTIFIED_GRADIENT_FLOOR", 0.5),
    "q too small": times(constants.CertifiedConstants, "reveal_probability", 0.99),
    "a larger dimension in Lemma D.13": times(gated_family, "lemma_dimension", 1e3),
    "examples too steep": wrap(examples.Radial, "gradient", lambda g, *_: 3 * g),
    "examples too flat": wrap(examples.Radial, "gradient", lambda g, *_: g / 3),
    "Example A.1 upside down": times(examples.Nonconvex, "profile", -3),
    "Example B.1 with a jump": wrap(examples.Power, "pull", lambda pull, self, r: pull + 1 * (r > 1)),
    "a user's function squared": wrap(Given, "value", lambda value, *_: value**2),
    "Γ short of 1": times(arjevani, "gamma", 1 - 1e-16),
    "Γ′ ten times too large": times(arjevani, "gamma_slope", 10),
    "Ψ too high": times(arjevani, "psi", 9),
    "Ψ that leaks": plus(arjevani, "psi", 1e-3),
    "Ψ too low": times(arjevani, "psi", 0.01),
    "Φ too high": times(arjevani, "phi", 2),
    "the indicator's gradient too small": times(arjevani, "hidden_gradient", 0.1),
    "a noisy chain of Arjevani et al. too noisy": wrap(arjevani, "_multipliers", lambda nu, *_: 1e4 * nu - 9999),
    "lower bounds of Arjevani et al. too high": wrap(
        arjevani_family.ArjevaniFamily, "reveals", lambda found, *_: (found[0], 20 * found[1])
    ),
    "a quadratic without noise": hides_nothing(quadratic.Gaussian),
    "compiled gradient tripled": after_init(
        fast.FastEvaluator, lambda self: self.constants.put(1, 3 * self.constants[1])
    ),
    "compiled stack with wrong units": wrap(
        yfl_kernel, "stack_evaluator", lambda made, *_: made.constants.put(3, 1) or made
    ),
    "compiled step tripled": after_init(sampled.SampledLoop, lambda self: setattr(self, "step", 3 * self.step)),
    "compiled GD's step tripled": after_init(yfl_loop.GD, lambda self: setattr(self, "step", 3 * self.step)),
    "the stack's τ too small": times(Stack, "tau", 0.5),
    "the stack's floor too high": times(Stack, "floor", 1.2),
    "batches too small": wrap(proved.Batches, "__call__", lambda batch, *_: np.ceil(batch / 1e4)),
    "SGD's bound falls too fast": times(theory, "gd_gap_bound", 0.1),
    "an indicator that jumps": (gated, "hidden_share", lambda y: 1 * (np.arange(len(y)) >= prog(y, 1 / 4))),
    "an indicator that hides too little": times(gated, "hidden_share", 0.5),
    "a smooth oracle too large": times(gated.SmoothlyGated, "noisy_gradient", 2),
    "the noise's slope too small": (smooth, "NOISE_SLOPE", 3),
    "a well of tapered that is too steep": times(tapered, "well_slope", 1.2),
    "a link that pulls too little": times(tapered, "link_slope", 0.9),
    "a gate that shuts too fast": times(tapered, "gate_slope", 1.05),
    "a wall around a smaller ball": (tapered, "BALL", 4.9),
    "a gradient of tapered too small": times(tapered.Tapered, "gradient", 0.7),
    "reveals too rare for σ²": (Sizes, "reveal_probabilities", property(lambda self: self.gradients**2 / self.sigma2)),
    "zeros that keep a sign": wrap(
        tapered.Tapered, "answer", lambda g, self, *_: np.where(g == 0, 0 * self.directions.ravel(), g)
    ),
    "blocks too small": (RotatedTaperedFamily, "block", 490),
    "a next link that keeps too much": (tapered_sizes, "WITHOUT_REVEAL", 10.5),
    "a floor of tapered too high": wrap(Sizes, "floor", lambda floor, *_: 2 * floor),
    "waits too short": (Sizes, "waits", property(lambda self: np.arange(len(self.gradients) + 1.0))),
    "more than half of a floor": (all_methods, "CERTAINTY", 0.51),
    "blocks 2% too small for all methods": times(all_methods, "dimensions", 0.98),
    "closed forms 2% high": times(all_methods, "_largest_errors", 1.02),
    "too few links to reach ε": times(all_methods, "links_down_to", 0.7),
    "a bowl too high": times(skewed, "initial_gap", 1.5),
    "noise of skewed too large": times(skewed.Bowl, "noise", 1.01),
    "the last norm for the least": (Instance, "error_kind", error_kinds.NORM),
    "links too short": wrap(tapered_sizes, "without_pl", lambda links, *_: replace(links, L=1.3 * links.L)),
    "forces too weak at α = 2": wrap(
        tapered_sizes,
        "in_pl_class",
        lambda links, *_: replace(links, gradients=links.gradients * 0.8 ** (np.arange(len(links.gradients)) == 0)),
    ),
    "a floor through every point": (tapered_sizes, "lower_hull", lambda x, y: list(range(len(x)))),
    "noise that jumps on nonconvex-mss": (tapered.Blocks, "hidden_share", lambda self, j: 1.0),
    "noise that never quite hides": times(tapered.Blocks, "hidden_share", 0.999),
    "yfl's bound doubled": times(yfl_family._Scaled, "calls_at", 2),
    "gated's bound 2% high": times(gated_family._Scaled, "calls_at", 1.02),
    "the stack's bound doubled": times(stack.StackFamily, "last_call_above", 2),
    "the stack's τ 2% low": times(Stack, "tau", 0.98),
    "the smooth oracle's ℓ 2% low": times(smooth, "smoothness", 0.98),
    "a quadratic's bound 2% high": times(quadratic.QuadraticFamily, "calls", 1.02),
    "a gap of 12.2 a link": (arjevani_family, "GAP_PER_LINK", 12.2),
    "a rotation that is sure": (RotatedTaperedFamily, "certainty", 1.0),
    "GD's bound halved": wrap(theory, "gd_calls_bound", lambda calls, problem: calls // 2),
    "batches 2% small": times(proved.Batches, "__call__", 0.98),
    "PAGE that never refreshes": (recursive, "recursive_steps", never_refreshing),
    "an oracle that keeps the bound": (Recorder, "withhold_bound", lambda self, reason: None),
    "a looser slope of the noise": (smooth, "NOISE_SLOPE", 5),
    "a looser initial gap": certified(gap=4.2),
    "a lower gradient floor": (constants, "CERTIFIED_GRADIENT_FLOOR", 0.4),
    "Example A.1 with a looser L": wrap(examples, "nonconvex", lambda made: replace(made, smoothness=3.0)),
    "stages too short": wrap(proved, "stages", lambda stages, _: [stage._replace(steps=1) for stage in stages]),
}

EXPOSES = {
    "C_PL too small": ["C.2(A)", "C.2(A):proof"],
    "yfl smoothness too small": ["C.8(2)", "ours:stack-smooth"],
    "wrong sign in v′": ["C.8(3)"],
    "v not flat at 1": ["C.4(3)", "C.4(4)", "C.7"],
    "v below zero": ["C.4(1)", "C.8(1)"],
    "v a hundred times too high": ["C.4(2)"],
    "q_m below zero": ["C.5(1)", "C.5(2)"],
    "q_m too steep": ["C.5(3)", "C.5(4)", "C.7:gradient", "D.20:E1"],
    "floor too high": ["C.4(2)", "C.8(4)", "C.9"],
    "upper bound too small": ["C.3"],
    "rate too small": ["3.2"],
    "wrong scaling exponent": ["A.1:class", "C.11", "D.18:E3"],
    "wrong gradient unit": ["C.10(2)", "C.10(3)", "D.19(1)", "D.19(2)"],
    "wrong minimum": ["C.10(1)"],
    "an oracle that does not resist": ["C.2(B)", "C.14:E5"],
    "a rotation that stretches": ["C.12"],
    "lower bound of yfl too high": ["3.1", "C.13"],
    "lower bound of gated too high": ["4.1", "D.20", "D.21"],
    "lower bound of gated too low": ["D.18"],
    "a bump in φ": [
        "D.2:phi",
        "D.2:C1",
        "D.2:phi-curvature",
        "D.2:phi-slope",
        "D.3(2):certified-link",
        "D.16(3):certified-partials",
    ],
    "Θ with a slope of 3.75": ["D.2:theta-slope", "D.3(2):certified-gate"],
    "leaking gate": ["D.2:gate-value", "D.2:theta", "D.3(1)", "D.3(3)", "D.3(5)", "D.8(2)"],
    "Θ′ too steep": ["D.2:box-gate", "D.2:theta-curvature", "D.2:well-curvature", "D.3(2):certified"],
    "wrong sign in φ′": ["D.2:box-curvature", "D.6", "D.7", "D.10"],
    "φ′ too steep": ["D.2:box-slope", "D.3(2)", "D.3(6)"],
    "φ too high": ["D.2:box-phi"],
    "B′ with no dip": ["D.2:E6"],
    "φ upside down": ["D.13:dimension"],
    "a well without walls": ["D.2:coercive", "D.2:gradient", "D.3(4)", "D.10:certified"],
    "shallow well": ["D.4"],
    "well not coercive in its tails": ["D.17(2)"],
    "a gradient far too small": ["D.6"],
    "a gradient far too small under clipping": ["D.9", "D.11"],
    "a regulariser of the wrong sign": ["D.8(3)"],
    "biased oracle": ["D.12(1)", "D.16(1)", "D.17(4)"],
    "noise forty times too large": ["D.12(3)", "D.16(2)", "arjevani:3:variance"],
    "oracle that hides nothing": ["D.16(5):unrotated", "arjevani:1", "D.12(2)", "D.19(3)", "arjevani:3:chain"],
    "sampler stuck at zero": ["D.12:minibatch"],
    "sampler that always reveals": ["arjevani:Thm1"],
    "clipping without its Jacobian": ["D.16:gradient", "arjevani:2:gradient"],
    "a Jacobian twenty times too large": ["D.15", "arjevani:13"],
    "minimum taken as zero": ["D.8(1)", "D.17(2)"],
    "L₀ too small": ["D.16(3)", "D.16(3):certified-clipping", "D.17(1)"],
    "PŁ constant too small": ["D.16(4)", "D.17:certified"],
    "initial gap too small": ["4.1:scaling", "D.17(2):certified"],
    "c₀ too large": ["D.16(5):unrotated"],
    "gradient floor too high": ["D.17(3)", "D.9:certified", "D.9:certified-floor"],
    "q too small": ["ours:mss-scaling"],
    "a larger dimension in Lemma D.13": ["D.13:E2", "ours:printed-constants"],
    "examples too steep": ["2.4", "B.1:identity"],
    "examples too flat": ["2.1"],
    "Example A.1 upside down": ["A.1:nonconvex", "A.1:pl", "A.1:smooth"],
    "Example B.1 with a jump": ["B.1:class", "B.1:gradient", "B.1:pieces"],
    "a user's function squared": ["1:E4"],
    "Γ short of 1": ["arjevani:4:chain", "arjevani:8:chain", "arjevani:Obs1:step"],
    "Γ′ ten times too large": [
        "arjevani:Obs1:slope",
        "arjevani:8:smooth",
        "arjevani:8:variance",
        "arjevani:15(1)",
        "arjevani:15(2)",
        "arjevani:Obs1:curvature",
    ],
    "Ψ too high": ["arjevani:Obs2:psi", "arjevani:Obs2:psi-curvature", "arjevani:Obs2:psi-slope"],
    "Ψ that leaks": ["arjevani:2(4)", "arjevani:2(5)"],
    "Ψ too low": ["arjevani:2(6)", "arjevani:6:gradient", "arjevani:C.1:h2"],
    "Φ too high": [
        "arjevani:2(1)",
        "arjevani:2(2)",
        "arjevani:2(3)",
        "arjevani:7",
        "arjevani:14",
        "arjevani:Obs2:phi",
        "arjevani:Obs2:phi-curvature",
        "arjevani:Obs2:phi-slope",
    ],
    "the indicator's gradient too small": ["arjevani:A.2"],
    "a noisy chain of Arjevani et al. too noisy": ["arjevani:4:smooth", "arjevani:4:variance", "arjevani:A.2:repair"],
    "lower bounds of Arjevani et al. too high": ["arjevani:9", "arjevani:Thm1", "arjevani:Thm2"],
    "a quadratic without noise": ["arjevani:10", "arjevani:11", "ours:quadratic-pl"],
    "compiled gradient tripled": ["compiled:gated", "C.10(4)", "D.19(4)", "compiled:arjevani", "compiled:yfl"],
    "compiled stack with wrong units": ["compiled:stack"],
    "compiled step tripled": ["compiled:arjevani-loop", "compiled:gated-loops"],
    "compiled GD's step tripled": ["compiled:yfl-gd"],
    "the stack's τ too small": ["ours:stack-tau"],
    "the stack's floor too high": ["ours:stack-floor"],
    "batches too small": ["ours:proved-sgd", "ours:schedule"],
    "SGD's bound falls too fast": ["C.1", "C.2", "ours:star"],
    "an indicator that jumps": ["ours:mss-smooth"],
    "an indicator that hides too little": ["ours:mss-chain"],
    "a smooth oracle too large": ["ours:mss-mean", "ours:mss-variance"],
    "the noise's slope too small": ["ours:mss-numbers"],
    "a well of tapered that is too steep": ["ours:tapered-shapes", "ours:tapered-curvature", "compiled:tapered"],
    "a link that pulls too little": ["ours:tapered-force", "ours:tapered-gradient"],
    "a gate that shuts too fast": ["ours:tapered-noise", "ours:classes-noise"],
    "a wall around a smaller ball": ["ours:tapered-wall"],
    "a gradient of tapered too small": ["ours:tapered-class"],
    "reveals too rare for σ²": ["ours:tapered-oracle", "ours:classes-oracle"],
    "zeros that keep a sign": ["ours:tapered-hidden"],
    "blocks too small": ["ours:tapered-luck"],
    "a next link that keeps too much": ["ours:tapered-gap"],
    "a floor of tapered too high": ["ours:tapered-floor", "ours:classes-floor"],
    "waits too short": ["ours:tapered-rate", "ours:classes-rate"],
    "more than half of a floor": ["ours:refute-built"],
    "blocks 2% too small for all methods": ["ours:refute-built", "ours:refute-closed"],
    "closed forms 2% high": ["ours:refute-closed"],
    "too few links to reach ε": ["ours:refute-closed"],
    "a bowl too high": ["ours:skewed-class"],
    "noise of skewed too large": ["ours:skewed-noise"],
    "the last norm for the least": ["ours:classes-least"],
    "links too short": ["ours:classes-smooth"],
    "forces too weak at α = 2": ["ours:classes-pl"],
    "a floor through every point": ["ours:classes-gradient", "ours:printed-nonconvex"],
    "noise that jumps on nonconvex-mss": ["ours:classes-mss", "compiled:classes"],
    "noise that never quite hides": ["ours:classes-hidden"],
    "stages too short": ["ours:page-restarted"],
    "yfl's bound doubled": ["ours:printed-yfl"],
    "gated's bound 2% high": ["ours:printed-gated"],
    "the stack's bound doubled": ["ours:printed-stack"],
    "the stack's τ 2% low": ["ours:printed-stack"],
    "the smooth oracle's ℓ 2% low": ["ours:printed-mss"],
    "a quadratic's bound 2% high": ["ours:printed-quadratics"],
    "a gap of 12.2 a link": ["ours:printed-arjevani"],
    "a rotation that is sure": ["ours:printed-tapered"],
    "GD's bound halved": ["ours:printed-gd"],
    "batches 2% small": ["ours:printed-schedule"],
    "PAGE that never refreshes": ["ours:printed-page"],
    "an oracle that keeps the bound": ["ours:printed-scope"],
    "a looser slope of the noise": ["ours:mss-numbers"],
    "a looser initial gap": ["D.17(2):certified"],
    "a lower gradient floor": ["D.9:certified-floor"],
    "Example A.1 with a looser L": ["A.1:smooth"],
}
"""For each fault, claims that it makes fail. It may fail others too."""
