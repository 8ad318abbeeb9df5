import sys
from pathlib import Path

from docutils.utils import get_source_line
from sklearn.datasets import fetch_20newsgroups

import aetlearn

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent))

from benchmarks.peers.publish import publish  # noqa: E402

project = "aetlearn"
author = "the aetlearn developers"
project_copyright = f"2026, {author}"
release = aetlearn.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    "exclude-members": "get_metadata_routing, set_partial_fit_request, set_score_request",
}
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "aetlearn"
html_show_sourcelink = False


def has_newsgroups():
    try:
        fetch_20newsgroups(download_if_missing=False)
    except OSError:
        return False
    return True


NEWSGROUPS_EXAMPLE = "plot_05_newsgroups"
can_run_newsgroups = has_newsgroups()
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"demo\.py",
    "filename_pattern": "plot_" if can_run_newsgroups else f"(?!{NEWSGROUPS_EXAMPLE})plot_",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "capture_repr": (),
}


def say_what_is_missing(app, name, source):
    if name.endswith(NEWSGROUPS_EXAMPLE) and not can_run_newsgroups:
        note = (
            ".. note:: This example was not run, because 20 Newsgroups is not in scikit-learn's "
            "data folder. Run the script once to download it.\n\n"
        )
        source[0] = source[0].replace(".. code-block:: Python", f"{note}.. code-block:: Python", 1)


def keep_as_text(app, env, reference, text):
    """Inherited docstrings refer to scikit-learn's manual, which an offline build cannot reach."""
    return text if "docstring of sklearn." in (get_source_line(reference)[0] or "") else None


def setup(app):
    publish(DOCS / "generated")
    app.connect("source-read", say_what_is_missing)
    app.connect("missing-reference", keep_as_text)
