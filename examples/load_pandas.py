"""Mean WPR by priority, with pandas: python load_pandas.py RUN_FOLDER."""

import sys
from pathlib import Path

import pandas as pd

table = next(Path(sys.argv[1]).glob("tasks.*"))
if table.suffix == ".parquet":
    tasks = pd.read_parquet(table)
else:
    # A job named 007 or NA stays what it is.
    tasks = pd.read_csv(table, dtype={"job": str}, keep_default_na=False, na_values=[""])
print(tasks.groupby("priority").agg(tasks=("task", "size"), failures=("failures", "sum"), mean_wpr=("wpr", "mean")))
