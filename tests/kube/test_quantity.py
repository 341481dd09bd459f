from fractions import Fraction

import pytest

from bayplan.model.quantity import MAX_AMOUNT, parse_amount, parse_exact, parse_resources, to_units

VALUES = {
    "1": 1,
    "+1": 1,
    "100m": Fraction(1, 10),
    "0.1": Fraction(1, 10),
    ".5": Fraction(1, 2),
    "5.": 5,
    "1k": 1000,
    "1M": 10**6,
    "1G": 10**9,
    "1T": 10**12,
    "1P": 10**15,
    "1E": 10**18,
    "1Ki": 1024,
    "1Mi": 2**20,
    "1.5Gi": 3 * 2**29,
    "1Ti": 2**40,
    "1Pi": 2**50,
    "1Ei": 2**60,
    "1e3": 1000,
    "1E3": 1000,
    "12e-1": Fraction(6, 5),
    "9007199254740993": 2**53 + 1,
}


@pytest.mark.parametrize(("text", "value"), VALUES.items())
def test_parsing_is_exact(text, value):
    assert parse_exact(text) == value


@pytest.mark.parametrize("text", ["", "1K", "1ki", "1KiB", "Mi", "1 Mi", "1_0", "1e", "1e3Mi", "0x1", "1\n"])
def test_other_spellings_are_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_exact(text)


@pytest.mark.parametrize(("text", "amount"), [("100m", 1), ("1001m", 2), ("1e999999999", MAX_AMOUNT)])
def test_amounts_are_rounded_up_and_clamped(text, amount):
    assert parse_amount(text) == amount


def test_cpu_is_in_millicores_and_the_rest_in_whole_units():
    milli = parse_resources({"cpu": "1.0001", "memory": "100m", "example.com/gpu": "0"})
    assert to_units(milli, MAX_AMOUNT) == {"cpu": 1001, "memory": 1}


@pytest.mark.parametrize("ending", ["", "x", ".5"])
def test_a_megabyte_of_digits_is_refused(ending):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_exact("0" * 2**20 + ending)
