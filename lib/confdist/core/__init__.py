"""The one type, `Distribution`, with its intervals and its changes of scale."""
