"""Every benchmark by name."""

from . import (
    busy,
    features,
    gpu,
    large,
    papers,
    pretrained,
    profiles,
    report,
    scale,
    serving,
    suite,
)

_MODULES = suite, report, large, features, pretrained, papers, scale, profiles, serving, busy, gpu
BENCHMARKS = {name: each for module in _MODULES for name, each in module.BENCHMARKS.items()}
GROUPS = {
    "suite": ["vectors", "few_labels", "words", "pixels"],
    "explore": ["auto_vectors", "auto_words", "auto_pixels", "outliers"],
}
