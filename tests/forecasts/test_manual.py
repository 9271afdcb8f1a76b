import numpy as np
import pytest
import requests

from tests.samples import served
from tests.test_docs import DOCS, blocks


@pytest.mark.slow
def test_the_manuals_model_answers_over_rest(store):
    page = {}
    exec("\n".join(blocks(DOCS / "forecasts.md", "python")), page)
    records = page["request"].astype({"date": str}).to_dict("records")
    dated = [row | {"cutoff": str(page["today"].date())} for row in records]
    late = [records[0] | {"cutoff": "2030-01-01"}]
    with served("models:/demand@champion") as address:
        *replies, refusal = (
            requests.post(f"{address}/invocations", json={"dataframe_records": rows})
            for rows in (records, dated, late)
        )
    for reply in replies:
        upper = [row["upper"] for row in reply.json()["predictions"]]
        np.testing.assert_allclose(upper, page["answers"].upper)
    assert refusal.status_code == 400
    assert "a cutoff must lie before its time" in refusal.text
