import pytest

from ipr_mlflow.networks import settings


@pytest.fixture(params=["second order", "minibatches"])
def optimiser(request, monkeypatch):
    """Runs a test under each optimiser, whatever the size of its data."""
    if request.param == "minibatches":
        monkeypatch.setattr(settings, "MAX_SECOND_ORDER_ROWS", 0)


@pytest.fixture(params=["ml", "bayes", "bootstrap"])
def method(request):
    return request.param
