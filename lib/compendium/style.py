"""The one figure style."""

from pathlib import Path

# Okabe and Ito's palette, ordered for contrast on white.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
DPI = 150
SCREEN_DPI = 100
WIDTH = 7  # inches: any wider, and a phone shrinks the labels past reading


def use_style() -> None:
    import matplotlib.pyplot as plt

    plt.style.use(Path(__file__).with_name("figures.mplstyle"))
    plt.rcParams.update({"axes.prop_cycle": plt.cycler(color=COLORS), "figure.figsize": (WIDTH, 4)})
