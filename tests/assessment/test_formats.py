import pytest

from ipr_mlflow.assessment.formats import counted, hundredths, number, percent, round_percent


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
        (round_percent, 0.975, "97.5%"),
        (round_percent, 0.07, "7%"),
    ],
)
def test_numbers(write, value, text):
    assert write(value) == text


def test_counts():
    assert (counted(1, "rows"), counted(1200, "rows")) == ("1 row", "1,200 rows")
