"""Draws a measurement as panels over one time axis, or as bars."""
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore

COLOURS = ("#0072b2", "#d55e00", "#009e73")  # these stay apart for readers who are colour-blind
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "spate", "axes.spines.top": False,
         "axes.spines.right": False, "path.simplify_threshold": 0.5}

Points = Sequence[tuple[float, float]]


@dataclass
class Line:
    label: str
    points: Points
    is_stepped: bool = False  # each value holds until the next point
    is_reference: bool = False  # what the measured line is compared with


@dataclass
class Panel:
    label: str
    lines: list[Line]
    is_count: bool = False


@dataclass
class Plot:
    title: str
    time_label: str
    panels: list[Panel]
    marks: list[tuple[float, str]] = field(default_factory=list)

    def save(self, build: Path, name: str) -> None:
        path = build / "bench" / f"{name}.svg"
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(8, 1.8 + 1.2 * len(self.panels)), layout="constrained")
            figure.suptitle(self.title)
            column = figure.subplots(len(self.panels), sharex=True, squeeze=False)[:, 0]
            for axes, panel in zip(column, self.panels):
                draw_panel(axes, panel)
                for time, _ in self.marks:
                    axes.axvline(time, color="0.3", linewidth=0.7, linestyle=":")
            left, right = column[0].get_xlim()
            for time, text in join_close(self.marks, (right - left) / 40):
                column[0].annotate(text, (time, 1.03), xycoords=("data", "axes fraction"), rotation=60,
                                   rotation_mode="anchor", fontsize=8)
            column[-1].set_xlabel(self.time_label)
            figure.align_ylabels()
            figure.savefig(path, metadata={"Date": None})
        print(f"  plot: {path}")


def save_bars(build: Path, name: str, title: str, unit: str, groups: Sequence[str],
              series: Mapping[str, Sequence[float]]) -> None:
    """Each series has a bar in each group."""
    path = build / "bench" / f"{name}.svg"
    width = 0.8 / len(series)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        figure.suptitle(title)
        axes = figure.subplots()
        for index, (label, values) in enumerate(series.items()):
            places = [group - 0.4 + (index + 0.5) * width for group in range(len(groups))]
            axes.bar_label(axes.bar(places, values, width, label=label, color=COLOURS[index]), fmt="%.0f")
        axes.set_xticks(range(len(groups)), groups)
        axes.set_ylabel(unit)
        axes.legend(frameon=False)
        figure.savefig(path, metadata={"Date": None})
    print(f"  plot: {path}")


def join_close(marks: list[tuple[float, str]], gap: float) -> list[tuple[float, str]]:
    """So that their labels do not overlap."""
    joined: list[tuple[float, str]] = []
    for time, text in sorted(marks):
        if joined and time - joined[-1][0] < gap:
            joined[-1] = (joined[-1][0], f"{joined[-1][1]},\n{text}")
        else:
            joined.append((time, text))
    return joined


def draw_panel(axes: Any, panel: Panel) -> None:
    colours = iter(COLOURS)
    for line in panel.lines:
        look = {"color": "0.55", "linestyle": "--"} if line.is_reference else {"color": next(colours)}
        axes.plot(*zip(*line.points), label=line.label, linewidth=1.2,
                  drawstyle="steps-post" if line.is_stepped else "default", **look)
    axes.set_ylabel(panel.label)
    axes.set_ylim(bottom=0)
    axes.margins(x=0)
    axes.grid(axis="y", color="0.92")
    axes.locator_params(axis="y", nbins=5, integer=panel.is_count)
    if len(panel.lines) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
