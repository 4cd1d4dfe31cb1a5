"""The files of runs in a comparison's folder."""

RUNS = "runs.csv"
TRACE = "trace.csv"
TUNING = "tuning.csv"

RUN_FILES = (TUNING, RUNS, TRACE)
