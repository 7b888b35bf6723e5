"""Spark sessions on loopback, and Parquet folders for them to read."""

import os
import sys
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import SparkSession


def session(master):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.filterwarnings("ignore", module="pyspark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "5g",
        # Otherwise whichever side runs first pays for growing the heap.
        "spark.driver.extraJavaOptions": "-Xms5g -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages",
        "spark.executor.memory": "3g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()


def write_parquet(folder, rows, parts=8):
    folder.mkdir()
    for number, part in enumerate(np.array_split(rows, parts)):
        table = pa.table({f"c{i}": column for i, column in enumerate(part.T)})
        pyarrow.parquet.write_table(table, folder / f"{number}.parquet", use_dictionary=False)
    return str(folder)
