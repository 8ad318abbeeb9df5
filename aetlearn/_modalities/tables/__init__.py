"""Tables: reading and encoding columns, weighting them, and imputing missing values."""
