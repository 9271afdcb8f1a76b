import pytest

from tests.samples import flats


@pytest.fixture
def write(store):
    """Write rows of `flats` to a file in the working folder, and return them."""

    def write(name="flats.csv", n_rows=400, seed=0, change=lambda table: table):
        X, y = flats(n_rows, seed)
        (table := change(X.join(y))).to_csv(name, index=False)
        return table

    return write


@pytest.fixture
def train(cli, write):
    """Run a quick `train` on flats.csv."""
    write()

    def train(*options, data="flats.csv", **expected):
        quick = ["--outcome", "lr", "--reliability", "lr", "--trials", 0]
        return cli("train", data, "--target", "price", *quick, *options, **expected)

    return train
