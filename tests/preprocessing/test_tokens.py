import pytest

from aetlearn._modalities.texts.tokens import Tokens, tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("My top-up didn\u2019t work, C++ does", ["my", "top-up", "didn't", "work", "c++", "does"]),
        ("Write to ann@example.org or see https://example.org/a", ["write", "to", "or", "see"]),
        ("क्रिकेट खिलाड़ी जीत।", ["क्रिकेट", "खिलाड़ी", "जीत"]),
        ("বৃষ্টি নদী কৃষক", ["বৃষ্টি", "নদী", "কৃষক"]),
        ("股票iPhone上涨", ["股", "票", "iphone", "上", "涨"]),
        ("น้ำเย็น", ["น้ำ", "เย็", "น"]),
        ("Cafe\u0301", ["café"]),
    ],
)
def test_words_stay_whole_and_unspaced_scripts_give_characters(text, tokens):
    assert [token for token in tokenize(text) if token] == tokens


def test_tokens_know_their_text_and_their_role():
    tokens = Tokens.from_texts(["The card, 42", "", "银行 card"])
    kept = ~tokens.is_filler[tokens.ids]
    assert tokens.words[tokens.ids[kept]].tolist() == ["card", "银", "行", "card"]
    assert tokens.text_of[kept].tolist() == [0, 2, 2, 2]
    assert tokens.spell(tokens.ids[kept][1:]) == "银行 card"
