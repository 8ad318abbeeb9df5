"""Raw texts and sparse documents: tokens, the vocabulary, tf-idf and LSA."""
