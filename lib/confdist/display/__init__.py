"""How results are shown: as text and as HTML."""
