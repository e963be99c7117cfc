"""What surrounds the statistics: notebook runs, the ledger, batches and the figure style."""

from compendium.run import Run, start
from compendium.style import COLORS
from compendium.text import escape_markdown

__all__ = ["COLORS", "Run", "escape_markdown", "start"]
