import unicodedata

import numpy as np
import pytest

from skspk._base.messages import quote
from skspk._base.names import clean_name, normal_form, normal_forms


@pytest.mark.parametrize(
    "written",
    [
        "Jose\u0301 Li",
        "Jos\u00e9\u00a0Li",
        "Jos\u00e9\u202fLi",
        "Jos\u00e9\u3000Li",
        "\ufeffJos\u00e9 Li\u200e",
        "Jo\u00adse\u200b\u0301 Li\ufe0f",
    ],
)
def test_names_that_look_the_same_are_the_same(written):
    assert clean_name(written) == normal_form(written) == "Jos\u00e9 Li"


@pytest.mark.parametrize("name", ["Jose", "JOSÉ", "x²", "007", "Иван", "李 雷", "O'Neil", "-1"])
def test_other_names_are_left_as_they_are(name):
    assert clean_name(name) == name


@pytest.mark.parametrize(
    "name", ["", "\u200b", " a", "a\u00a0", "a\nb", "a\tb", "a\x1b[2K", "a\u2028b", "a\x85b"]
)
def test_a_name_that_cannot_be_shown_on_a_line_is_refused(name):
    normal_form(name)
    with pytest.raises(ValueError, match="The name") as refusal:
        clean_name(name)
    assert str(refusal.value).isprintable()


def test_folding_is_final_and_blind_to_composition():
    rng, alphabet = np.random.default_rng(0), list("aeÅ한\u0301\u0323\u0958\u200d\u00a0\u2000 ")
    for _ in range(300):
        name = "".join(rng.choice(alphabet, 6))
        folded = normal_form(name)
        assert normal_form(folded) == folded == normal_form(unicodedata.normalize("NFD", name))


def test_arrays_keep_their_numbers_and_make_room_for_longer_names():
    mixed = np.array([-1, "e\u0301", None], dtype=object)
    assert normal_forms(mixed).tolist() == [-1, "\u00e9", None]
    assert normal_forms(["\u0958"]).tolist() == ["\u0915\u093c"]
    for unchanged in (np.arange(3), np.array(["ann", "bob"])):
        assert normal_forms(unchanged) is unchanged


def test_a_quotation_is_short_and_shows_both_ends():
    quoted = quote("start" + "\0" * 10_000 + "end")
    assert len(quoted) <= 100
    assert quoted.startswith("'start")
    assert quoted.endswith("end'")
