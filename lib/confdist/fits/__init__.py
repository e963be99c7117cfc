"""What users ask of a fitted model: distributions, tables and simulated coverage."""
