"""The one figure style."""

# Okabe and Ito's palette, ordered for contrast on white.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
DPI = 150
SCREEN_DPI = 100
WIDTH = 7  # inches: any wider, and a phone shrinks the labels past reading


def use_style() -> None:
    import matplotlib as mpl
    from cycler import cycler

    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLORS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 11,
            "figure.constrained_layout.use": True,
            "figure.facecolor": "white",
            "figure.figsize": (WIDTH, 4),
            "font.size": 11,
            "image.cmap": "cividis",
            "legend.fontsize": 11,
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "pdf.fonttype": 42,  # journals refuse the default, Type 3
            "svg.hashsalt": "compendium",  # or else the ids in an SVG file are random
        }
    )
