import sys
from pathlib import Path

from docutils import nodes
from docutils.utils import get_source_line
from docutils.utils.math.latex2mathml import tex2mathml

import aetlearn

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent))

from benchmarks.bench import summary  # noqa: E402
from benchmarks.catalog import BENCHMARKS  # noqa: E402
from benchmarks.tables import publish  # noqa: E402
from docs import newsgroups  # noqa: E402

project = "aetlearn"
author = "the aetlearn developers"
project_copyright = f"2026, {author}"
release = aetlearn.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.viewcode",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, Module",
    "exclude-members": "get_metadata_routing, set_partial_fit_request, set_score_request",
}
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "aetlearn"
html_show_sourcelink = False
html_sidebars = {page: [] for page in ("getting_started", "benchmarks", "contributing")}
html_math_renderer = "mathml"
toc_object_entries_show_parents = "hide"

can_run_newsgroups = newsgroups.is_available()
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"demo\.py",
    "filename_pattern": "plot_" if can_run_newsgroups else f"(?!{newsgroups.EXAMPLE})plot_",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "capture_repr": (),
}


def keep_as_text(app, env, reference, text):
    """Inherited docstrings refer to scikit-learn's manual, which an offline build cannot reach."""
    return text if "docstring of sklearn." in (get_source_line(reference)[0] or "") else None


def write_mathml(translator, node):
    """Browsers draw MathML themselves, where MathJax would need the network."""
    block = isinstance(node, nodes.math_block)
    formula = tex2mathml(node.astext(), as_block=block)
    translator.body.append(f"<p>{formula}</p>" if block else formula)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    publish(BENCHMARKS, DOCS / "generated")
    summary.publish(DOCS / "generated")
    if not can_run_newsgroups:
        app.connect("source-read", newsgroups.add_note)
    app.connect("missing-reference", keep_as_text)
