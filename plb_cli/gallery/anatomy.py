"""How the chains are made, and how a method moves along one."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from plb_cli.analysis.plots import layout, style

BLOCKS = {
    "deterministic chain: v is flat at s = 1": ("s", ["v", "v′"]),
    "stochastic chain: Θ opens the link φ": ("t", ["B", "Θ", "φ"]),
    "Arjevani et al.: Ψ opens the link Φ": ("t", ["Φ", "Ψ", "Γ"]),
}


def why_plot(frame: pd.DataFrame, title: str) -> Figure:
    """The three steps of the lower bound, from the columns panel, seed, x and y."""
    figure, (exact, noisy, sizes) = layout.panels(3, title)
    parts = dict(list(frame.groupby("panel")))
    exact.step(parts["exact"]["x"], parts["exact"]["y"], where="post", color=style.SERIES_COLOURS[0], label="GD")
    exact.plot([0, 10], [0, 10], "--", color=style.GUIDE, label="the limit: one a call")
    for (seed, run), colour in zip(parts["noisy"].groupby("seed"), style.SERIES_COLOURS, strict=False):
        noisy.step(run["x"], run["y"], where="post", color=colour, label="three runs" if seed == 0 else None)
    noisy.plot(parts["wait"]["x"], parts["wait"]["y"], "--", color=style.GUIDE, label="the mean wait")
    for axes, heading, panel in (
        (exact, "1. A gradient reveals one link", "exact"),
        (noisy, "2. Noise makes that a wait", "noisy"),
    ):
        axes.set(
            title=heading,
            xlabel="oracle calls",
            ylabel="links revealed",
            xlim=(0, parts[panel]["x"].max()),
            ylim=(0, 8.5),
        )
        axes.legend(loc="lower right")
    sizes.bar(parts["sizes"]["x"], parts["sizes"]["y"], color=style.SERIES_COLOURS[0])
    sizes.set(
        title="3. PŁ sets the size of a link", xlabel="link", ylabel="gap that it removes", xticks=parts["sizes"]["x"]
    )
    return figure


def blocks_plot(frame: pd.DataFrame, title: str) -> Figure:
    """The scalar functions of each chain, from the columns block, t and value."""
    figure, panels = layout.panels(len(BLOCKS), title)
    for axes, (heading, (variable, names)) in zip(panels, BLOCKS.items(), strict=True):
        for name, colour, dashes in zip(names, style.SERIES_COLOURS, ["-", "--", "-."], strict=False):
            block = frame[frame["block"] == name]
            axes.plot(block["t"], block["value"], dashes, color=colour, linewidth=1.8, label=f"{name}({variable})")
        axes.set(title=heading, xlabel=f"{variable} (chain units)", ylabel="value (chain units)")
        axes.margins(y=0.2)
        axes.set_ylim(bottom=-0.04 * axes.get_ylim()[1])
        axes.legend(loc="upper center", ncols=3, fontsize=9.5, columnspacing=1.2, borderaxespad=0)
    return figure


def fronts_plot(frame: pd.DataFrame, title: str) -> Figure:
    """Each coordinate's value against calls, from the columns run, q, calls and y1, y2, ..."""
    runs = frame.groupby("run", sort=False)
    figure, panels = layout.panels(len(runs), title)
    for axes, (name, run) in zip(panels, runs, strict=True):
        values = run.filter(regex=r"^y\d").dropna(axis=1).to_numpy().T
        calls = run["calls"].to_numpy()
        q = run["q"].iloc[0]
        image = axes.pcolormesh(calls, np.arange(1, len(values) + 1), values, cmap="Blues", vmin=0, vmax=1.5)
        label = "reveal rate: 1 a call" if q == 1 else "mean reveal rate: q a call"
        outline = [withStroke(linewidth=3, foreground="white")]
        axes.plot([0, len(values) / q], [0, len(values)], "--", color=style.ink(), label=label, path_effects=outline)
        axes.set(title=name, xlabel="oracle calls", ylabel="coordinate i", xlim=(0, calls[-1]))
        axes.set_ylim(0.5, 1.15 * len(values))
        axes.set_yticks([tick for tick in (1, 10, 20, 30, 40) if tick <= len(values)])
        axes.locator_params(axis="x", nbins=4)
        axes.ticklabel_format(axis="x", useMathText=True)
        axes.legend(loc="upper left", borderaxespad=0.1)
    figure.colorbar(image, ax=panels, label="$y_i$ (chain units)", extend="max", pad=0.01)
    return figure


def link_plot(frame: pd.DataFrame, title: str) -> Figure:
    """One block of `tapered`, from the columns along, across, d, well, link, gate and wall. It is symmetric about u."""
    figure, (plane, shapes) = layout.panels(2, title, size=(9.6, 4.3))
    whole = pd.concat([frame, frame[frame["across"] > 0].assign(across=lambda rows: -rows["across"])])
    grid = whole.assign(height=whole["well"] + whole["link"] + whole["wall"]).pivot(index="across", columns="along")
    x = grid["height"].columns
    y = grid.index
    image = plane.contourf(x, y, grid["height"], levels=np.arange(0, 41, 4), cmap="Blues", extend="max", alpha=0.85)
    figure.colorbar(image, ax=plane, label="well + link + wall", shrink=0.8, pad=0.02)
    plane.contour(x, y, grid["wall"], levels=[0.004], colors=style.ink(), linewidths=1, linestyles="--")
    plane.plot([14 * 5 / 12, 0, 14 * 5 / 12], [-14, 0, 14], color="#D55E00", linewidth=1.3)
    outline = [withStroke(linewidth=3, foreground="white")]
    for place, name in ((0, "start"), (13, "13u")):
        plane.plot(place, 0, "o", color=style.ink())
        plane.text(place + (1.2 if place else -1.2), 0, name, ha="left" if place else "right", va="center")
    plane.text(-15, 11.5, "blind: left of the red lines", path_effects=outline)
    plane.text(5.5, 0, "C", va="center", style="italic")
    plane.set(aspect="equal", xlabel="$y_i$ along u", ylabel="$y_i$ across u", title="one block, its gate open")
    line = frame[(frame["across"] == 0) & (frame["along"] <= 13)]
    for name, colour, dashes in zip(("well", "link", "gate"), style.SERIES_COLOURS, ["-", "--", "-."], strict=False):
        factor, label = (10, "10 × gate") if name == "gate" else (1, name)
        shapes.plot(line["d"], factor * line[name], dashes, color=colour, linewidth=1.8, label=label)
    shapes.set(xlabel="distance d from 13u", ylabel="value (chain units)", title="the shapes", ylim=(-0.4, 14))
    shapes.legend(loc="upper center", ncols=3, borderaxespad=0)
    return figure
