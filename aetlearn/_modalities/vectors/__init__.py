"""Dense vectors: their scaling and their principal components."""
