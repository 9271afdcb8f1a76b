import sys

import mlflow
import pytest

from ipr_mlflow import ReliabilityRegressor, save_model
from tests.samples import assert_same, flats
from tests.targets.tables import households, quick


@pytest.mark.slow
def test_spark_returns_every_column_as_pandas_does(tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    model = ReliabilityRegressor(tolerance=30, min_precision=0.8, random_state=0).fit(*flats())
    X, _ = flats(100, seed=1)
    save_model(model, "model")
    save_model(several := quick().fit(*households()), "several")
    settings = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "UTC"}
    with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        score = mlflow.pyfunc.spark_udf(spark, "model", params={"confidence_level": 0.8})
        rows = spark.createDataFrame(X.astype({"heating": str}).reset_index()).repartition(3)
        scored = rows.withColumn("ipr", score()).orderBy("index").select("ipr.*").toPandas()
        params, kinds = {"quantiles": [0.95], "reasons": 2}, "q95 double, reasons string"
        score = mlflow.pyfunc.spark_udf(spark, "model", kinds, params=params)
        more = rows.withColumn("ipr", score()).orderBy("index").select("ipr.*").toPandas()
        new, _ = households(50, seed=1)
        score = mlflow.pyfunc.spark_udf(spark, "several", params={"joint": True})
        rows = spark.createDataFrame(new.reset_index()).withColumn("ipr", score())
        joint = rows.orderBy("index").select("ipr.*").toPandas()
    assert_same(joint, several.predict_reliability(new, joint=True))
    assert list(scored)[-2:] == ["p_within", "accept"]
    assert_same(scored, model.predict_reliability(X, 0.8))
    expected = model.predict_reliability(X, **params)
    assert_same(more[["q95"]], expected[["q95"]])
    assert more.reasons.tolist() == expected.reasons.tolist()
