import pytest
from django.test import RequestFactory
from hypothesis import given
from hypothesis import strategies as st

from tasks_inbox.pages.base import NUMBER_STYLES, browser_numbers


def style(language):
    return browser_numbers(RequestFactory().get("/", headers={"Accept-Language": language}))


def read(text, language):
    try:
        return style(language).read_float(text)
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("text", "english", "german", "french", "unknown"),
    [
        ("1,234.50", 1234.5, 1234.5, 1234.5, 1234.5),
        ("1.234,50", 1234.5, 1234.5, 1234.5, 1234.5),
        ("1,234", 1234, 1.234, 1.234, None),
        ("1.234", 1.234, 1234, None, 1.234),
        ("12,5", None, 12.5, 12.5, None),
        ("0.125", 0.125, None, None, 0.125),
        (" - 1\u00a0234 , 5 ", None, -1234.5, -1234.5, None),
        ("1'234'567", 1234567, 1234567, 1234567, 1234567),
        ("12,34,567", 1234567, None, None, None),
        (".5", 0.5, None, None, 0.5),
        *(
            (text, None, None, None, None)
            for text in ("12 34", "1.2.3", "1,23.4", "1.234,567.8", "1e3", "NaN", ".", "-")
        ),
        ("12345678901234567890", None, None, None, None),
    ],
)
def test_a_number_is_read_by_the_locale_or_refused(text, english, german, french, unknown):
    found = [read(text, language) for language in ("en-US,en;q=0.9", "de-DE", "fr", "zz")]
    assert found == [english, german, french, unknown]


@pytest.mark.parametrize(
    ("language", "text", "number"),
    [("es", "1,234", 1.234), ("es-US", "1,234", 1234), ("it-CH", "1.500", 1.5), ("de-CH", "1'234.50", 1234.5)],
)
def test_a_region_has_its_own_marks(language, text, number):
    assert read(text, language) == number


def test_an_integer_keeps_all_its_digits_and_has_no_fraction():
    assert style("en").read_integer("1234567890123456789") == 1234567890123456789
    for text, why in (("1.5", "whole number"), ("9" * 19, "too large")):
        with pytest.raises(ValueError, match=why):
            style("en").read_integer(text)


@given(st.floats(-1e22, 1e22).filter(lambda number: abs(number) > 1e-9), st.sampled_from(".,"), st.booleans())
def test_what_is_written_is_read_back_the_same(number, mark, grouped):
    numbers = NUMBER_STYLES[mark]
    assert numbers.read_float(numbers.write(number, grouped=grouped)) == number
