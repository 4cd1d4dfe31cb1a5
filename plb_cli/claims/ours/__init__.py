"""Our own claims, which are in neither paper and have not been peer reviewed."""

from plb_cli.claims.ours import (
    all_methods,
    certified,
    classes,
    compiled,
    containment,
    printed,
    skewed,
    smooth_noise,
    stack,
    tapered,
    tapered_floor,
)

SECTIONS = [
    certified.SECTION,
    compiled.SECTION,
    stack.SECTION,
    containment.SECTION,
    smooth_noise.SECTION,
    tapered.SECTION,
    tapered_floor.SECTION,
    classes.SECTION,
    all_methods.SECTION,
    skewed.SECTION,
    printed.SECTION,
]

USES = {
    "D.16(3):certified-clipping": "D.3(2):certified-gate D.3(2):certified-link D.16(3):certified-partials",
    "D.17:certified": "D.9:certified-floor D.10:certified D.16(3):certified-clipping D.17(2):certified",
    "ours:stack-smooth": "C.8(2)",
    "ours:stack-tau": "C.2(A)",
    "ours:stack-floor": "C.4 C.7",
    "ours:tapered-class": "ours:tapered-shapes ours:tapered-wall ours:tapered-gradient ours:tapered-curvature "
    "ours:tapered-force",
    "ours:tapered-oracle": "ours:tapered-noise",
    "ours:tapered-floor": "ours:tapered-hidden ours:tapered-luck ours:tapered-gap",
    "ours:tapered-rate": "ours:tapered-class ours:tapered-oracle ours:tapered-floor",
    "ours:classes-smooth": "ours:tapered-shapes ours:tapered-wall ours:tapered-curvature",
    "ours:classes-pl": "ours:tapered-force",
    "ours:classes-gradient": "ours:tapered-force",
    "ours:classes-oracle": "ours:tapered-noise",
    "ours:classes-mss": "ours:classes-smooth ours:classes-noise ours:tapered-noise",
    "ours:classes-floor": "ours:classes-hidden ours:tapered-luck ours:classes-gradient",
    "ours:classes-least": "ours:classes-floor",
    "ours:classes-rate": "ours:classes-oracle ours:classes-mss ours:classes-floor",
    "ours:refute-built": "ours:tapered-floor ours:classes-least",
    "ours:refute-closed": "ours:tapered-rate ours:classes-rate",
    "ours:star": "C.1",
    "ours:proved-sgd": "ours:star ours:schedule",
    "ours:mss-smooth": "ours:mss-numbers D.2 D.15 D.16(3):certified-clipping",
    "ours:mss-scaling": "ours:mss-mean ours:mss-variance ours:mss-chain ours:mss-smooth D.17:certified",
}
"""The statements that the proof of each statement uses."""
