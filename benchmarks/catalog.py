"""Every benchmark by name."""

from . import busy, features, gpu, large, papers, pretrained, profiles, scale, serving, suite

BENCHMARKS = {
    name: benchmark
    for module in (suite, large, features, pretrained, papers, scale, profiles, serving, busy, gpu)
    for name, benchmark in module.BENCHMARKS.items()
}
GROUPS = {
    "suite": ["vectors", "few_labels", "words", "pixels"],
    "explore": ["auto_vectors", "auto_words", "auto_pixels", "outliers"],
}
