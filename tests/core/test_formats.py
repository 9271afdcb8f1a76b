import pytest

from ipr_mlflow.core.formats import counted, exact, hundredths, number, percent, round_percent


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (number, 16234.7, "16,235"),
        (number, -0.012345, "−0.0123"),
        (number, 3.1e-7, "3.10e−07"),
        (number, float("nan"), "–"),
        (hundredths, -0.001, "0.00"),
        (hundredths, -12345.678, "−12,346"),
        (percent, 0.8944, "89.4%"),
        (exact, 0.1 + 0.2, "0.3"),
        (exact, -0.0, "0"),
        (lambda value: exact(value, 4), 1234567.8, "1,234,568"),
        (lambda value: exact(value, commas=False), 2024.0, "2024"),
        (round_percent, 0.975, "97.5%"),
        (round_percent, 0.07, "7%"),
    ],
)
def test_numbers(write, value, text):
    assert write(value) == text


def test_counts():
    assert (counted(1, "rows"), counted(1200, "rows")) == ("1 row", "1,200 rows")
