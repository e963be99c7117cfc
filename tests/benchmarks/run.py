"""Print the tables of docs/speed.md: `make bench`.

Arguments pick rows: `run.py minos "n = 60"` runs those whose text has either, in any letter case.
A table's name (real, peers, hard, scale, others or batches) picks all of its rows.
"""

import os
import platform
import sys
import traceback
import warnings

# One thread on both sides, set before NumPy, JAX or R start.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["MPLBACKEND"] = "agg"
os.environ["TQDM_DISABLE"] = "1"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main(words):
    """A table has a `TITLE`, a `HEADER`, and `rows()`: labels, and a call for the other cells."""
    import batches
    import hard
    import others
    import peers
    import real
    import scale

    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    passed = []
    for table in (real, peers, hard, scale, others, batches):
        rows = [row for row in table.rows() if wanted(words, table.__name__, row[0])]
        if rows:
            print(f"\n## {table.TITLE}\n")
            print_row(*table.HEADER)
            print("|" + "---|" * len(table.HEADER))
            passed += [run_row(*row) for row in rows]
            if hasattr(table, "footer"):
                print(f"\n{table.footer()}")
    if not passed:
        sys.exit(f"No row has {' or '.join(map(repr, words))}. docs/speed.md lists the rows.")
    if not all(passed):
        sys.exit(f"{passed.count(False)} of {len(passed)} rows failed.")


def wanted(words, table, labels):
    text = " ".join(labels).replace("\\", "").lower()
    return not words or any(word == table or word.lower() in text for word in words)


def run_row(labels, measure):
    """A row that fails, or disagrees with its peer, does not stop the others."""
    from common import OutOfTime

    try:
        with warnings.catch_warnings(action="ignore", record=True):  # statsmodels resets filters
            print_row(*labels, *measure())
    except (Exception, OutOfTime) as error:
        print_row(*labels, f"FAILED: {error}".splitlines()[0])
        traceback.print_exc(limit=-3)
        return False
    return True


if __name__ == "__main__":
    main(sys.argv[1:])
