"""What users hand in: arguments, samples, files and functions of their own."""
