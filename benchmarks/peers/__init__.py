"""aetlearn beside the libraries that people use for the same work."""
