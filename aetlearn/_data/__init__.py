"""What all kinds of input share: containers, the intake, sources of rows, and batches."""
