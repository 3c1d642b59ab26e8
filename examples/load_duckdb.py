"""Mean WPR by priority, with DuckDB: python load_duckdb.py RUN_FOLDER."""

import sys
from pathlib import Path

import duckdb

table = next(Path(sys.argv[1]).glob("tasks.*"))
if table.suffix == ".parquet":
    tasks = duckdb.read_parquet(str(table))
else:
    # A job named 007 stays what it is, and nothing is guessed from the first rows alone.
    tasks = duckdb.read_csv(str(table), dtype={"job": "VARCHAR"}, quotechar='"', sample_size=-1)
print(tasks.aggregate("priority, count(*) AS tasks, sum(failures) AS failures, avg(wpr) AS mean_wpr").order("priority"))
