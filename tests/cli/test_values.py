import random

import pytest

from eat.cli import values
from eat.cli.agent_options import argument


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (values.usd, "$300", 300),
        (values.usd, " 1,200.50 USD", 1200.5),
        (values.usd, ".5", 0.5),
        (values.seconds, "1h30m", 5400),
        (values.seconds, " 1.5 Hours", 5400),
        (values.seconds, "2d 1s", 172801),
        (values.price, "m = $3, 15", ("m", (3, 15, 3))),
        (values.pair, "a=b=c", ("a", "b=c")),
        (argument, "a=1.5", ("a", 1.5)),
        (argument, "a=1e999", ("a", "1e999")),
        (values.host, " *.PyPI.org:8443", "*.pypi.org:8443"),
        (values.run_id, "v1.2_a-b", "v1.2_a-b"),
    ],
)
def test_values_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (values.usd, ["", "00", "1,5", "-3", "nan", "inf", "1e3", "1.200,50"]),
        (values.seconds, ["6", "0s", "h", "-1h", "1:30"]),
        (values.score, ["nan", "-inf", "1,5"]),
        (values.price, ["m", "m=3", "m=-1,2", "=1,2"]),
        (values.run_id, ["", "..", "a/b", "-x", "a b", "a.lock", "a" * 101]),
        (values.host, ["https://pypi.org", "a b"]),
    ],
)
def test_what_is_ambiguous_is_refused_with_what_to_type(parse, texts):
    for text in texts:
        with pytest.raises(ValueError, match=r"`.*` (is|must)"):
            parse(text)


def test_any_text_gives_a_sane_value_or_a_value_error():
    chance, accepted = random.Random(0), 0
    for _ in range(20_000):
        text = "".join(chance.choices("0123456789" * 2 + ".,$ hmse-=", k=chance.randint(0, 7)))
        for parse in (values.usd, values.seconds):
            try:
                assert 0 < parse(text) < 1e12
                accepted += 1
            except ValueError as error:
                assert f"`{text}`" in str(error)
    assert accepted > 1000


def test_written_amounts_read_back():
    chance = random.Random(1)
    for _ in range(2000):
        cents, hours, minutes = chance.randint(1, 10**9), chance.randint(0, 500), chance.randint(1, 59)
        assert values.usd(f"${cents / 100:,.2f}") == cents / 100
        assert values.seconds(f"{hours}h{minutes}m") == 3600 * hours + 60 * minutes
