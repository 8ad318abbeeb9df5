"""One method a file: a batch in, its losses out."""
