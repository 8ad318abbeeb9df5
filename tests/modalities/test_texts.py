"""Strings, fitted as they are."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import TOPICS, tickets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

import aetlearn
from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn._modalities.texts.markup import without_markup
from aetlearn._modalities.texts.vocabulary import fit_vocabulary
from aetlearn.inspection import describe_clusters

TEXTS, Y = tickets()


def clusterer(n_clusters=3, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 30, "random_state": 0, **params})


@pytest.fixture(scope="module")
def model():
    return clusterer().fit(TEXTS)


@pytest.mark.parametrize("init", ["auto", "random"])
def test_topics_are_found_and_know_their_words(init):
    model = clusterer(init=init, n_init=4).fit(TEXTS)
    untrained = clusterer(init=init, max_epochs=0).fit(TEXTS)
    assert adjusted_rand_score(Y, model.labels_) == 1
    assert model.history_[9]["discoder_loss"] < model.history_[0]["discoder_loss"] - 0.05
    assert init == "auto" or adjusted_rand_score(Y, untrained.labels_) < 0.5
    assert model.config_.regularizer == "negative_sampling"
    for topic, words in enumerate(TOPICS):
        assert set(model.top_words(n_words=5)[model.labels_[topic]]) < set(words)


CONTAINERS = [np.array, pd.Series, pl.Series, pa.array, lambda texts: pd.DataFrame({"t": texts})]


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_column_is_the_list(model, container):
    expected = model.predict_proba(TEXTS)
    assert_allclose(model.predict_proba(container(TEXTS)), expected)
    assert_allclose(clusterer().fit(container(TEXTS)).predict_proba(TEXTS), expected)


def test_the_parts_of_a_compound_count(model):
    joined = [text.replace(" ", "-", 1).replace(" ", ".", 1) for text in TEXTS]
    assert_allclose(model.predict_proba(joined), model.predict_proba(TEXTS), atol=1e-6)


EXPORTS = {
    "html": lambda text: f'<style>p {{}}</style><p class="a">{text.replace(" ", "&nbsp;")}</p>',
    "escaped line ends": lambda text: text.replace(" ", "\\r\\n", 1),
    "soft hyphens": lambda text: "\u00ad".join(text),
    "full width": lambda text: "".join(chr(ord(c) + 0xFEE0) if c.isalpha() else c for c in text),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_what_an_export_leaves_in_a_text_does_not_count(export):
    texts = [export(text) if row % 2 else text for row, text in enumerate(TEXTS)]
    (vocabulary, counts), clean = (fit_vocabulary(each, False) for each in (texts, TEXTS))
    assert vocabulary["words"] == clean[0]["words"]
    assert_array_equal(counts.toarray(), clean[1].toarray())
    assert describe_clusters(Y, texts).table.marks.equals(describe_clusters(Y, TEXTS).table.marks)


@pytest.mark.parametrize("text", ["centre a <div> in List<int>", r"C:\new\files", "R&D &copy"])
def test_what_only_resembles_markup_stays(text):
    assert without_markup(text) == text


def test_a_column_of_amounts_is_not_clustered_by_its_digits():
    with pytest.raises(ValueError, match=r"numbers or dates as text, such as '\$0.50'"):
        clusterer().fit(pd.Series([f"${i}.50" for i in range(40)]))


def test_missing_texts_and_unknown_words_get_a_row(model):
    labels = clusterer().fit_predict([None, np.nan, 42, *TEXTS])
    assert adjusted_rand_score(Y, labels[3:]) == 1
    for texts in [None], [""], ["zebra"]:
        assert np.isfinite(model.predict_proba(texts)).all()


SCRIPTS = {
    "hindi": (
        "क्रिकेट खिलाड़ी टीम जीत पारी गेंद कोच|पानी बारिश नदी किसान खेती मिट्टी बीज|"
        "पैसा बैंक ब्याज रुपये खाता निवेश कीमत",
        " ",
    ),
    "chinese": (
        "足球 比赛 教练 冠军 进攻 防守 联盟|股票 银行 利率 基金 投资 汇市 债券|"
        "下雨 台风 气温 晴天 寒潮 湿度 暴雪",
        "",
    ),
}


@pytest.mark.parametrize(("words", "separator"), SCRIPTS.values(), ids=SCRIPTS)
def test_other_scripts(words, separator):
    topics = [topic.split() for topic in words.split("|")]
    texts, y = tickets(topics=topics, separator=separator)
    found = clusterer().fit(texts)
    assert adjusted_rand_score(y, found.labels_) == 1
    assert set(found.top_words(n_words=25)[found.labels_[0]]) >= set(topics[0])


FOOTERS = [
    "This message is private and meant only for its addressee, so delete every copy at once.",
    "Written while travelling, so please excuse short replies, odd spelling and slow answers.",
]


@pytest.mark.parametrize("form", ["{text}\n\n{footer}", "{footer} {text}", "{text} {footer}"])
def test_footers_do_not_become_the_topics(form):
    footers = np.random.default_rng(0).choice(FOOTERS, len(TEXTS))
    texts = [form.format(text=t, footer=f) for t, f in zip(TEXTS, footers, strict=True)]
    assert adjusted_rand_score(Y, clusterer().fit_predict(texts)) == 1


@pytest.mark.parametrize("joint", [", and ", ". "])
def test_topics_that_are_made_of_stock_phrases_are_kept(joint):
    phrases = [[f"my {word} is {word}ed now" for word in topic[:5]] for topic in TOPICS]
    bodies, y = tickets(600, phrases, separator=joint)
    openings = np.random.default_rng(0).choice(["Good morning all", "Dear support team"], 600)
    texts = [f"{opening}. {body}." for opening, body in zip(openings, bodies, strict=True)]
    assert adjusted_rand_score(y, clusterer().fit_predict(texts)) == 1


def test_a_saved_model_keeps_its_words_and_no_text(model, tmp_path):
    model.save(tmp_path / "model")
    opened = aetlearn.load(tmp_path / "model")
    assert_array_equal(opened.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert opened.top_words() == model.top_words()
    assert TEXTS[0].encode() not in (tmp_path / "model").read_bytes()


def test_new_words_count_after_partial_fit():
    found = clusterer().fit(TEXTS)
    later = [f"{text} {['vat', 'truck', 'pin'][k]}" for text, k in zip(TEXTS, Y, strict=True)]
    for _ in range(3):
        found.partial_fit(later)
    gains = found.predict_proba(["vat", "truck", "pin"]) / found.predict_proba(["zebra"])
    assert_array_equal(gains.argmax(1), found.labels_[:3])


def test_the_classifier_works_under_a_search():
    classifier = DisCoderClassifier(max_epochs=20, random_state=0)
    search = GridSearchCV(classifier, {"weight_decay": [0.1]}, cv=2, error_score="raise")
    assert search.fit(TEXTS, Y).best_score_ == 1


def test_names_of_pictures_stay_paths():
    with pytest.raises((ValueError, OSError), match=r"lost0\.jpg"):
        clusterer().fit([f"lost{number}.jpg" for number in range(9)])


def test_other_input_after_texts_is_refused(model):
    with pytest.raises(ValueError, match="is expecting texts"):
        model.predict(np.zeros((4, 27)))
