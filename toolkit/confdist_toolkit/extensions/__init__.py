"""What the toolkit's models add to the likelihood engine, through its extension interface."""
