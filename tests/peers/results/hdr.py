"""Adds up one metric of an interval log with HdrHistogram's Python port, and prints its figures."""

import json
import math
import sys

from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader

path, metric = sys.argv[1:]
total = HdrHistogram(1, 3_600_000_000, 3)
reader = HistogramLogReader(path, total)
while (interval := reader.get_next_interval_histogram()) is not None:
    if interval.get_tag() == metric:
        total.add(interval)
count = total.get_total_count()
figures = {"count": count, "max_ms": total.get_max_value() / 1000}
for name, thousandths in {
    "p50": 500,
    "p90": 900,
    "p95": 950,
    "p99": 990,
    "p999": 999,
}.items():
    # This port rounds a percentile's rank to the nearest, where the original rounds it up.
    rank = math.ceil(thousandths * count / 1000)
    figures[f"{name}_ms"] = total.get_value_at_percentile(100 * rank / count) / 1000
print(json.dumps(figures))
