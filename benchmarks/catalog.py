"""Every benchmark by name."""

from . import (
    edits,
    features,
    first_steps,
    gpu,
    labels,
    large,
    papers,
    pretrained,
    profiles,
    raw,
    releases,
    report,
    scale,
    serving,
    suite,
)

_MODULES = (
    *(suite, raw, report, edits, labels, large, features, pretrained),
    *(papers, first_steps, scale, profiles, serving, releases, gpu),
)
BENCHMARKS = {name: each for module in _MODULES for name, each in module.BENCHMARKS.items()}
GROUPS = {
    "suite": ["vectors", "few_labels", "words", "pixels"],
    "raw": ["tables", "auto_tables", "noisy_tables", "few_label_tables", "strings"],
    "edits": list(edits.BENCHMARKS),
    "labels": list(labels.BENCHMARKS),
    "explore": ["auto_vectors", "auto_words", "auto_pixels", "outliers"],
}
