"""What surrounds the statistics: notebook runs, the ledger, batches and the figure style."""

try:
    from compendium.run import Run, start
    from compendium.style import COLORS
except ModuleNotFoundError as error:
    error.add_note("The notebooks need more than the library; install confdist[notebooks].")
    raise
from compendium.text import escape_markdown

__all__ = ["COLORS", "Run", "escape_markdown", "start"]
