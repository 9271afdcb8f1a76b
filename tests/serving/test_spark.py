import sys

import mlflow
import pytest

from ipr_mlflow import ReliabilityRegressor, save_model
from tests.samples import assert_same, flats


@pytest.mark.slow
def test_spark_returns_every_column_as_pandas_does(tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    model, (X, _) = ReliabilityRegressor(random_state=0).fit(*flats()), flats(500, seed=1)
    save_model(model, "model")
    settings = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "UTC"}
    with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        score = mlflow.pyfunc.spark_udf(spark, "model", params={"confidence_level": 0.8})
        rows = spark.createDataFrame(X.astype({"heating": str}).reset_index()).repartition(3)
        scored = rows.withColumn("ipr", score()).orderBy("index").select("ipr.*").toPandas()
    assert_same(scored, model.predict_reliability(X, 0.8))
