"""Files that people save."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlbench import InputError
from fmlbench.text import decode_saved

# Pieces that a detector takes for signs of another encoding.
ODD = ["\0", "a\0", "\x1b$B", "+/v8", "Ã©", "ÿþ", "\x80", "é", "模", "😀", "# coding: cp1252\n"]
PIECES = st.sampled_from(ODD) | st.characters(codec="utf-8", exclude_characters="\r\ufeff")


@settings(max_examples=1000)
@given(st.lists(PIECES, max_size=8), st.sampled_from([1, 1, 700]), st.sampled_from(["", "\ufeff"]))
def test_valid_utf_8_is_never_misread(pieces, times, mark):
    text = "".join(pieces) * times
    assert decode_saved((mark + text).encode(), "a file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_marked_utf_is_read_in_silence(encoding, capfd):
    assert decode_saved("\ufeffRené\r\n模型\r".encode(encoding), "a.csv") == "René\n模型\n"
    assert capfd.readouterr().err == ""


def test_an_encoding_that_is_no_utf_is_named_once(capfd):
    for _ in range(2):
        assert decode_saved("Muñoz, 3 €".encode("cp1252"), "a.csv") == "Muñoz, 3 €"
    assert capfd.readouterr().err.count("a.csv is not UTF-8, so it is read as cp1252") == 1


def test_what_is_no_text_is_refused_by_name():
    with pytest.raises(InputError, match=r"a\.csv is not text"):
        decode_saved(bytes(range(256)), "a.csv")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Verbessere die Güte"),
        ("cp1251", "Повысьте точность модели"),
        ("gbk", "提高模型在测试集上的准确率"),
        ("shift_jis", "モデルの精度を改善してください"),
        ("cp949", "모델의 정확도를 높이세요"),
    ],
)
def test_a_file_in_a_common_code_page_is_read_with_a_warning(encoding, words, capfd):
    text = f'name = "toy"\ndescription = "{words}"\neditable = ["model.py"]\n'
    assert decode_saved(text.encode(encoding), "task.toml") == text
    assert "task.toml is not UTF-8, so it is read as" in capfd.readouterr().err
