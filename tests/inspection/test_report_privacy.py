"""A column that is set to "ignore" reaches no part of a report, by any route."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn.cluster import LatentClassClustering
from aetlearn.inspection import describe_clusters
from aetlearn.preprocessing import TableEncoder

N, MARKER = 60, "86420975"  # digits, so that it can be in a column of numbers too
GROUPS, RNG = np.arange(N) % 2, np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.normal(30 + 30 * GROUPS, 3).round(1),
        "tax_no": [f"TN-{MARKER}{row:02}" for row in range(N)],
        "spend": RNG.normal(900 - 500 * GROUPS, 40).round(2),
        "plan": np.array(["basic", "premium"])[GROUPS],
    }
)
NUMBERS = X.assign(tax_no=int(MARKER) * 100 + np.arange(N), plan=GROUPS).to_numpy()
TEXTS = [f"a letter about the {plan} plan" for plan in X["plan"]]
IGNORE = {"tax_no": "ignore"}


def clusterer(kinds=IGNORE):
    return DisCoderClusterer(2, column_kinds=kinds, random_state=0)


def kmeans():
    return KMeans(2, n_init=1, random_state=0)


@pytest.fixture(scope="module")
def by_name():
    return clusterer().fit(X)


@pytest.fixture(scope="module")
def by_position():
    return clusterer({1: "ignore"}).fit(X.to_numpy())


@pytest.fixture
def assert_private(tmp_path, monkeypatch):
    """Also that something else is shown, which ``shown`` is part of."""
    monkeypatch.setattr("aetlearn.inspection._summary.embed", lambda v: np.zeros((len(v), 2)))

    def check(model, X, shown="premium", **arguments):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", '.*sets to "ignore"')
            report = describe_clusters(model, X, **arguments)
        report.to_csv(tmp_path / "rows.csv")
        outputs = {
            "page": report.to_html(),
            "rows": report.rows.to_csv(),
            "table": report.table.to_csv(),
            "file": (tmp_path / "rows.csv").read_text(),
        }
        for name, text in outputs.items():
            assert MARKER not in text.replace(",", "") and "tax_no" not in text.lower(), name
        assert shown in outputs["page"] and shown in outputs["file"]

    return check


FORMS = {
    "as fitted": X,
    "capitals": X.rename(columns=str.upper),
    "spaces, reordered": X.rename(columns={"tax_no": "Tax No"}).iloc[:, ::-1],
    "in two spellings": X.assign(TAX_NO=X["tax_no"].str[3:]),
    "array": X.to_numpy(),
    "lists": X.to_numpy().tolist(),
    "polars": pl.from_pandas(X),
    "arrow": pa.Table.from_pandas(X.astype({"tax_no": "category"})),
    "moved to the index": X.set_index("tax_no"),
    "in an unnamed index": X.set_axis(X["tax_no"].tolist()),
    "a level of the index": X.set_index(["plan", "tax_no"], drop=False),
}
FORMS_BESIDE_VECTORS = {
    "capitals": FORMS["capitals"],
    "array": FORMS["array"],
    "renamed": X.rename(columns={"tax_no": "reference"}),
    "twice": pd.concat([X, X["tax_no"]], axis=1),
    "records": X.to_dict("records"),
    "structured": X.to_records(index=False),
    "alone": X["tax_no"],
    "alone in a list": X["tax_no"].tolist(),
    "alone in polars": pl.Series(X["tax_no"]),
    "the index of texts": pd.Series(TEXTS, X["tax_no"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_in_any_form_of_the_table(assert_private, by_name, form):
    assert_private(by_name, FORMS[form])


@pytest.mark.parametrize("form", FORMS_BESIDE_VECTORS)
def test_beside_vectors(assert_private, by_name, form):
    assert_private(by_name, FORMS_BESIDE_VECTORS[form], vectors=X)


@pytest.mark.parametrize("form", ["as fitted", "array"])
def test_beside_vectors_that_lack_it(assert_private, by_name, form):
    assert_private(by_name, FORMS[form], vectors=X.drop(columns="tax_no"))


@pytest.mark.parametrize("form", ["array", "as fitted", "polars"])
def test_ignored_by_its_position(assert_private, by_position, form):
    assert_private(by_position, FORMS[form], context=X)


def test_among_numbers_and_in_a_copy_that_the_fit_saw(assert_private):
    assert_private(clusterer({1: "ignore"}).fit(NUMBERS), NUMBERS, shown=str(X["age"][0]))
    twice = X.assign(reference=X["tax_no"])
    assert_private(clusterer().fit(twice), twice)


@pytest.mark.parametrize(
    "context",
    [X.rename(columns=str.title), X["tax_no"].to_numpy(), pl.DataFrame({"ref": X["tax_no"]})],
    ids=["frame", "array", "renamed"],
)
def test_in_the_context(assert_private, by_name, context):
    assert_private(by_name, X, context=context)


def test_leaving_out_what_was_passed_on_purpose_is_said(by_name):
    with pytest.warns(UserWarning, match=r"context has \['tax_no'\].*column_weights"):
        describe_clusters(by_name, X, context=X[["tax_no"]])
    with pytest.warns(UserWarning, match="The index has a column"):
        rows = describe_clusters(by_name, X.set_index(["plan", "tax_no"], drop=False)).rows
    assert rows.index.tolist() == X["plan"].tolist()


def recoded():
    return make_column_transformer((OrdinalEncoder(), ["plan", "tax_no"]), remainder="passthrough")


MODELS = {
    "after a step": lambda: make_pipeline(FunctionTransformer(), clusterer()),
    "after a renaming": lambda: make_pipeline(
        FunctionTransformer(lambda X: X.rename(columns={"tax_no": "key"})),
        clusterer({"key": "ignore"}),
    ),
    "after an encoding": lambda: make_pipeline(recoded(), clusterer({1: "ignore"})),
    "after an encoding with names": lambda: make_pipeline(
        recoded().set_output(transform="pandas"), clusterer({"ordinalencoder__tax_no": "ignore"})
    ),
    "by an encoder": lambda: make_pipeline(TableEncoder(IGNORE), kmeans()),
    "in a branch": lambda: make_pipeline(
        make_column_transformer(
            (TableEncoder(IGNORE), ["tax_no", "spend", "plan"]), (StandardScaler(), ["age"])
        ),
        kmeans(),
    ),
    "in a union": lambda: make_pipeline(make_union(TableEncoder(IGNORE)), kmeans()),
    "frozen": lambda: make_pipeline(FrozenEstimator(TableEncoder(IGNORE).fit(X)), kmeans()),
    "in a search": lambda: GridSearchCV(make_pipeline(TableEncoder(IGNORE), kmeans()), {}, cv=2),
    "by latent classes": lambda: LatentClassClustering(2, column_kinds=IGNORE, random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_anywhere_in_a_model(assert_private, name):
    assert_private(MODELS[name]().fit(X), X, context=X)


def test_by_its_position_in_a_branch_of_an_array(assert_private):
    columns = make_column_transformer((TableEncoder({2: "ignore"}), [3, 2, 1, 0]))
    assert_private(make_pipeline(columns, kmeans()).fit(FORMS["array"]), FORMS["array"])


def test_by_a_classifier_and_by_a_model_of_the_text_beside_it(assert_private):
    classifier = DisCoderClassifier(column_kinds=IGNORE, max_epochs=2, random_state=0)
    assert_private(classifier.fit(X, GROUPS), FORMS["capitals"], context=X)
    letters = X[["tax_no"]].assign(letter=TEXTS)
    model = clusterer(IGNORE | {"letter": "text"}).set_params(max_epochs=2).fit(letters)
    assert_private(model, letters, context=letters)


def test_a_column_that_the_model_uses_stays_though_an_ignored_one_repeats_it():
    twice = X.assign(tax_no=X["plan"])
    assert "plan" in describe_clusters(clusterer().fit(twice), twice).rows


def test_columns_are_found_and_read_as_predict_does(by_name):
    expected = describe_clusters(by_name, X).table["marks"].map(str)
    assert describe_clusters(by_name, FORMS["array"]).table["marks"].map(str).equals(expected)
    export = X.rename(columns={"age": "Age", "spend": " SPEND"})
    marks = describe_clusters(by_name, export).table["marks"].map(str)
    assert marks.str.lower().equals(expected) and marks.str.contains("SPEND").all()
