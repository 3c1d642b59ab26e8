"""Mean WPR by priority, with DuckDB: python load_duckdb.py RUN_FOLDER."""

import sys
from pathlib import Path

import duckdb

table = next(Path(sys.argv[1]).glob("tasks.*"))
if table.suffix == ".parquet":
    tasks = duckdb.read_parquet(str(table))
else:
    # Types come from all rows: the first ones may all hold whole numbers, and later decimals would be rounded to match.
    tasks = duckdb.read_csv(str(table), sample_size=-1, dtype={"job": "VARCHAR"})
print(tasks.aggregate("priority, count(*) AS tasks, sum(failures) AS failures, avg(wpr) AS mean_wpr").order("priority"))
