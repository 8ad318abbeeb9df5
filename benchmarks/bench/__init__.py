"""Several hundred small tasks on which a rule for finding a partition is scored in minutes."""
