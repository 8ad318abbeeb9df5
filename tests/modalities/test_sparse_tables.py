import numpy as np
import pytest
import scipy.sparse as sp
from generated import tickets
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from aetlearn import DisCoderClusterer

RNG = np.random.RandomState(0)
NUMBERS = make_blobs(200, n_features=4, random_state=0)[0]
CATEGORIES = RNG.randint(30, size=(200, 2))
TEXTS = [" ".join(f"w{word}" for word in RNG.zipf(1.3, 60) % 3000) for _ in range(200)]


def clusterer(**params):
    return DisCoderClusterer(3, **{"max_epochs": 2, "random_state": 0, **params})


def table(numbers=NUMBERS, scaler="passthrough", **options):
    parts = (scaler, [0, 1, 2, 3]), (OneHotEncoder(**options), [4, 5])
    return make_column_transformer(*parts).fit_transform(np.c_[numbers, CATEGORIES])


def beside_flags(mean_counts, n_flags, share):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean_counts, (200, len(mean_counts)))
    return sp.csr_array(np.c_[counts, rng.random((200, n_flags)) < share])


def is_taken_as_documents(X):
    """Only a document's length does not matter."""
    model = clusterer(max_epochs=1, normalize=None).fit(X)
    return np.allclose(model.predict_proba(X), model.predict_proba(1.25 * X), atol=1e-5)


TABLES = {
    "standardised": table(scaler=StandardScaler()),
    "in 0..1": table(scaler=MinMaxScaler()),
    "whole numbers": table(abs(NUMBERS).round()),
    "first category dropped": table(abs(NUMBERS).round(), drop="first"),
    "a mostly empty column": table(np.c_[NUMBERS[:, :3], NUMBERS[:, 3] * (RNG.rand(200) < 0.1)]),
    "timestamps": table(NUMBERS + 1.7e9),
    "tags": sp.csr_array(np.c_[abs(NUMBERS), RNG.rand(200, 40) < 0.1]),
    "counts alone": sp.csr_array(RNG.poisson(np.repeat([5, 30], 100)[:, None], (200, 3))),
    "numbers alone": sp.coo_array(NUMBERS),
    "zeros beside categories": table(abs(NUMBERS).round() * (RNG.rand(200, 4) < 0.4)),
    "counts beside tags": beside_flags([9, 9, 9], 40, 0.1),
    "low counts beside flags": beside_flags([1, 1.5, 2], 6, 0.3),
    "mostly empty counts beside flags": beside_flags([0.2, 0.8, 0.9, 0.9, 0.8, 0.9, 0.9], 9, 0.4),
    "low counts beside rare tags": beside_flags([1.5, 2], 100, 0.02),
}


@pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
def test_a_sparse_table_is_the_dense_table(X):
    assert sp.issparse(X)
    on_sparse, on_dense = clusterer().fit(X), clusterer().fit(X.toarray())
    assert_array_equal(on_sparse.predict_proba(X), on_dense.predict_proba(X.toarray()))
    on_sparse.partial_fit(X)
    on_dense.partial_fit(X.toarray())
    assert_array_equal(on_sparse.predict_proba(X.toarray()), on_dense.predict_proba(X))


DOUBTFUL = {
    "tf-idf beside numbers": sp.hstack([TfidfVectorizer().fit_transform(TEXTS), abs(NUMBERS)]),
    "counts beside numbers": sp.hstack([CountVectorizer().fit_transform(TEXTS), NUMBERS]),
    "numbers with many zeros": sp.csr_array(NUMBERS * (RNG.rand(200, 4) < 0.5)),
    "categories alone": OneHotEncoder().fit_transform(CATEGORIES),
    "too wide": sp.hstack([TABLES["standardised"], sp.csr_array((200, 20_000))]),
}


@pytest.mark.parametrize("X", DOUBTFUL.values(), ids=DOUBTFUL)
def test_what_could_be_either_stays_documents_with_a_warning(X):
    with pytest.warns(UserWarning, match=r"taken as documents.*table.*toarray"):
        assert is_taken_as_documents(X)


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(binary=True),
        CountVectorizer(max_features=60),
        CountVectorizer(ngram_range=(1, 3)),
        CountVectorizer(analyzer="char", ngram_range=(1, 2)),
        TfidfVectorizer(),
        TfidfVectorizer(norm=None, max_features=60),
        TfidfVectorizer(norm=None, use_idf=False, sublinear_tf=True),
        HashingVectorizer(),
        HashingVectorizer(norm=None),
        HashingVectorizer(n_features=8),
    ],
    ids=repr,
)
def test_documents_with_stop_words_stay_documents_without_a_warning(vectorizer):
    assert is_taken_as_documents(vectorizer.fit_transform(TEXTS))


def test_texts_whose_words_hardly_repeat_stay_documents():
    texts = np.array(tickets(topics=[[f"w{word}" for word in range(30)]])[0], dtype=object)
    templates = texts + np.resize([" to be sent to us", "", "", ""], len(texts))
    signed = [f"{text} regards" for text in TEXTS]
    assert is_taken_as_documents(CountVectorizer().fit_transform(templates))
    assert is_taken_as_documents(CountVectorizer(max_features=60).fit_transform(signed))


def test_a_fitted_model_keeps_its_kind():
    X = TABLES["standardised"]
    counts = np.random.RandomState(0).poisson(0.2, X.shape)
    model = clusterer(normalize=None).fit(sp.csr_array(counts))
    assert_array_equal(model.predict_proba(X), model.predict_proba(2 * X.toarray()))


def test_text_without_spaces_asks_for_character_ngrams():
    letters = np.random.RandomState(0).randint(0x4E00, 0x4E80, size=(60, 3, 8))
    texts = ["。".join("".join(map(chr, clause)) for clause in text) for text in letters]
    texts = [f"{text}。谢谢" if row % 2 else text for row, text in enumerate(texts)]
    for vectorizer in (TfidfVectorizer(), HashingVectorizer()):
        with pytest.warns(UserWarning, match="share almost no words.*character n-grams"):
            clusterer().fit(vectorizer.fit_transform(texts))
    by_character = TfidfVectorizer(analyzer="char", ngram_range=(1, 3))
    assert is_taken_as_documents(by_character.fit_transform(texts))
