"""Models and tools for other people's data, built on `confdist`, which offers all their names."""
