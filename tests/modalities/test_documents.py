import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.pipeline import make_pipeline

from aetlearn import DisCoderClusterer
from aetlearn.metrics import clustering_accuracy


def clusterer(**params):
    return DisCoderClusterer(**{"n_clusters": 3, "max_epochs": 60, "random_state": 0, **params})


@pytest.fixture(scope="module")
def texts(documents):
    rows = documents[0].toarray()
    return [" ".join(f"w{word}" for word in np.repeat(np.arange(380), row)) for row in rows]


def unsorted_with_duplicates(X):
    order = np.concatenate(
        [np.arange(a, b)[::-1] for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
    )
    return sp.csr_matrix(
        (X.data[order].repeat(2) / 2, X.indices[order].repeat(2), 2 * X.indptr), X.shape
    )


def wide_indices(X):
    X = sp.csr_array(X, copy=True)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "form", [sp.csc_matrix, sp.coo_matrix, sp.csr_array, unsorted_with_duplicates, wide_indices]
)
def test_formats_give_the_same_clusters_and_are_never_changed(documents, form, monkeypatch):
    expected = clusterer(max_epochs=5).fit_transform(documents[0])
    X = form(documents[0].astype(np.float32))
    arrays = [value for value in vars(X).values() if isinstance(value, np.ndarray)]
    before = [array.copy() for array in arrays]
    for array in arrays:
        array.flags.writeable = False
    for cls in (type(X), sp.csr_array):

        def narrow_only(matrix, toarray=cls.toarray):
            assert matrix.shape[1] < 50, "the words were densified"
            return toarray(matrix)

        monkeypatch.setattr(cls, "toarray", narrow_only)
    assert_array_equal(clusterer(max_epochs=5).fit_transform(X), expected)
    np.testing.assert_equal(arrays, before)


@pytest.mark.parametrize("vectorizer", [CountVectorizer, TfidfVectorizer, HashingVectorizer])
def test_every_vectorizer_gives_good_clusters(documents, texts, vectorizer):
    pipeline = make_pipeline(vectorizer(), clusterer())
    assert clustering_accuracy(documents[1], pipeline.fit_predict(texts)) > 0.95
    assert sum(weight.numel() for weight in pipeline[-1].encoder_.parameters()) <= 3 * 381
    probabilities = pipeline.predict_proba(["", "entirely unseen words"])
    assert_allclose(probabilities.sum(1), 1, rtol=1e-5)
    assert_array_equal(*probabilities)
    untrained = make_pipeline(vectorizer(), clusterer(init="random", max_epochs=0))
    assert clustering_accuracy(documents[1], untrained.fit_predict(texts)) < 0.6


def test_only_unweighted_counts_get_an_idf(documents):
    counts, tfidf = documents[0], TfidfTransformer().fit_transform(documents[0])
    scaled = TfidfTransformer(use_idf=False).fit_transform(counts)
    found = [
        clusterer(max_epochs=0).fit(X).encoder_.rescale.counts for X in (counts, scaled, tfidf)
    ]
    assert found == [True, True, False]


def test_empty_documents_train(documents):
    X = sp.vstack([documents[0], sp.csr_matrix((40, 380))])
    assert clustering_accuracy(documents[1], clusterer().fit_predict(X)[:240]) > 0.95
    assert np.isfinite(clusterer(max_epochs=2).fit_transform(sp.csr_matrix((9, 5)))).all()


def test_top_words_are_each_topics_own(documents):
    X, topics = documents
    model = clusterer().fit(X)
    assert clustering_accuracy(topics, model.labels_) > 0.95
    for cluster, words in enumerate(model.top_words(np.arange(380).astype(str), 5)):
        topic = np.bincount(topics[model.labels_ == cluster]).argmax()
        assert [int(word) // 60 for word in words] == [topic] * 5
    with pytest.raises(ValueError, match="380 columns"):
        model.top_words(["a"])


def test_partial_fit_learns_words_that_come_later(documents):
    X, topics = documents
    renamed = sp.hstack([X, X])
    model = clusterer().fit(sp.hstack([X, 0 * X]))
    for _ in range(30):
        model.partial_fit(renamed)
    assert clustering_accuracy(topics, model.predict(sp.hstack([0 * X, X]))) > 0.9


def test_nan_is_named(documents):
    X = documents[0].astype(float)
    X.data[-1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 239"):
        clusterer().fit(X)


def reports(sizes, length):
    """Word counts. Each topic has three themes, whose own words are a tenth of a document."""
    rng, topics = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    themes, shape = 3 * topics + rng.integers(3, size=len(topics)), (len(topics), length // 10)
    common = [rng.zipf(1.4, shape) % 200 for _ in range(5)]
    own = [200 + 150 * topics[:, None] + rng.zipf(1.2, shape) % 150 for _ in range(4)]
    words = np.hstack([*common, *own, 1000 + 25 * themes[:, None] + rng.integers(25, size=shape)])
    return sp.csr_array([np.bincount(row, minlength=1400) for row in words]), topics


@pytest.mark.parametrize("length", [80, 400], ids=["with restarts", "too full for restarts"])
@pytest.mark.parametrize("sizes", [[260, 120, 25, 20, 15], [400, 30, 25, 20], [70] * 5], ids=str)
def test_a_large_topic_is_not_cut_into_its_themes(sizes, length):
    X, topics = reports(sizes, length)
    assert clustering_accuracy(topics, clusterer(n_clusters=len(sizes)).fit_predict(X)) > 0.97


def test_copies_of_a_document_with_a_word_changed_get_no_cluster(documents):
    X, topics = documents
    copies = sp.lil_array(X[[0] * 50])
    copies[np.arange(50), 180 + np.arange(50)] = 1
    sample_size = len(clusterer(max_epochs=5).fit(sp.vstack([X, copies])).init_.labels_)
    assert sample_size == len(topics)


def test_a_uniform_prior_still_cuts_a_large_topic():
    X, _ = reports([260, 120, 25, 20, 15], 80)
    assert clusterer(n_clusters=5, cluster_prior="uniform").fit(X).cluster_sizes_.max() < 150


def test_unequal_topics(documents):
    X, topics = documents
    rows = np.concatenate([np.flatnonzero(topics == t)[:n] for t, n in enumerate([80, 20, 12])])
    learned, uniform = (
        clustering_accuracy(
            topics[rows], clusterer(cluster_prior=prior, max_epochs=150).fit_predict(X[rows])
        )
        for prior in ("learn", "uniform")
    )
    assert learned > max(0.9, uniform + 0.1)
