"""What surrounds the statistics: running, recording, validating and batching notebooks."""

try:
    from compendium.batch.tidy import results
    from compendium.run import Run, start
    from compendium.style import COLORS
except ModuleNotFoundError as error:
    error.add_note("The notebooks need more than the library; install confdist[notebooks].")
    raise
from compendium.text import escape_markdown

__all__ = ["COLORS", "Run", "escape_markdown", "results", "start"]
