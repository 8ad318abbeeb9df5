"""What is a word of a vocabulary, and what is not."""

import pickle

import numpy as np
import pytest
from generated import TOPICS, tickets
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClusterer
from aetlearn.preprocessing import TextEncoder


def words_of(*texts):
    return TextEncoder().fit(texts * 2).get_feature_names_out().tolist()


@pytest.mark.parametrize(
    "private",
    [
        "zoë.müller@straße.example",
        "Rene\u0301.O\u2019Néill+news@école.example",
        "иван.петров@почта.example",
        "अनिल@डाक.भारत",
        "王小明@post.example",
        "kim20250101@post.example",
        "https://wiki.example/people/Zoë_Müller",
        "sftp://zoe:secret@files.example/inbox",
        "+44 (20) 7946-0123",
        "4000 0012 3456 7899",
        "DE02120300000000202051",
        "078-05-1120",
        "2001:db8::ff00:42:8329",
        "3C:aa:fe:0b:ed:ad",
        "192.0.2.44",
        "deadbeef-face-4bad-beef-c0ffee15900d",
        "9fceb02d0ae598e",
        "Xk3Lm9QzT7vB2w",
    ],
)
def test_addresses_and_ids_are_no_words(private):
    assert words_of(f"contact {private} soon") == ["contact", "soon"]


def test_short_numbers_and_names_with_digits_are_words():
    kept = "error 404 windows 11 server 2019 mp3 h264 rtx3080 i18n 00942 topic12word34"
    assert words_of(kept) == kept.split()


@pytest.mark.parametrize(
    "head",
    [
        "Tue Feb  4 09:15:02 UTC 2025 web03 [811]",
        "2025-02-04T09:15:02.113Z node-7.eu1 #12",
        "[04/Feb/2025:09:15:02 +0100] 10.1.2.3:8080",
        "1738660502 worker5",
    ],
)
def test_a_line_of_a_log_keeps_its_message_and_status(head):
    assert words_of(f"{head} upstream gave 503 after 31ms") == ["upstream", "gave", "503", "after"]


def test_log_lines_group_by_their_message():
    messages = ["disk quota exceeded on", "backup finished for", "handshake rejected by"]
    y = np.arange(180) % 3
    lines = [
        f"{['Jan 9', 'Feb 14'][row // 90]} 0{row // 90}:15:{row % 60:02} app{row // 60} "
        f"cron[{700 + row // 60}]: {messages[k]} 10.0.{row // 60}.8"
        for row, k in enumerate(y)
    ]
    labels = DisCoderClusterer(3, max_epochs=10, random_state=0).fit_predict(lines)
    assert adjusted_rand_score(y, labels) == 1


def test_texts_that_consist_of_ids_keep_them():
    assert words_of("sku400123 sku400777", "sku400777 sku512000") == [
        *("sku400123", "sku400777", "sku512000")
    ]


def test_emoji_are_words_in_any_tone_and_style():
    thumb, heart, shrug, flag = "\U0001f44d", "\u2764", "\U0001f937", "\U0001f1f0\U0001f1ea"
    texts = f"nice{thumb}{thumb}\U0001f3fe", f"{heart}\ufe0f{flag} \u2022 {shrug}\u200d\u2640\ufe0f"
    assert words_of(*texts) == ["nice", thumb, heart, flag, shrug]


@pytest.mark.parametrize(
    ("accented", "plain"),
    [("được", "duoc"), ("żółć", "zolc"), ("ışık", "isik"), ("καφές", "καφες"), ("كِتَاب", "كتاب")],  # noqa: RUF001
)
def test_a_word_is_one_with_and_without_its_accents(accented, plain):
    assert words_of(plain, accented, accented) == [accented]
    assert words_of(accented, plain, plain) == [plain]
    encoder = pickle.loads(pickle.dumps(TextEncoder().fit([accented] * 2)))
    assert encoder.transform([plain]).sum() == 1


def test_an_umlaut_is_one_with_its_two_letters_where_writers_use_both():
    umlauts, spelled = "tür größe länge gebühr blå søn", "tuer groesse laenge gebuehr blaa soen"
    assert words_of(umlauts, umlauts, spelled) == umlauts.split()
    assert words_of("müller mueller poet pot") == ["müller", "mueller", "poet", "pot"]


def test_marks_that_are_no_accents_tell_words_apart():
    assert words_of("कल कुल バス パス") == ["कल", "कुल", "バス", "パス"]


def test_further_training_keeps_a_known_spelling():
    texts, _ = tickets(30, [[f"{word}é" for word in topic] for topic in TOPICS])
    model = DisCoderClusterer(3, max_epochs=1, random_state=0).fit(texts)
    known = model.input_spec_.reader.get_feature_names_out()
    model.partial_fit([text.replace("é", "e") for text in texts])
    assert_array_equal(model.input_spec_.reader.get_feature_names_out()[: len(known)], known)
