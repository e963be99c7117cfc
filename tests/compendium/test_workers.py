import itertools
import os
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

import confdist as cd
from compendium import paths
from confdist import workers
from confdist.workers import run_tasks


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2", True, None])
def test_a_bad_number_of_workers_is_refused_at_the_call(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        run_tasks(abs, [], n_jobs=n_jobs)


def test_one_worker_needs_no_joblib():
    code = (
        "import sys; from confdist.workers import run_tasks; "
        "print(*run_tasks(abs, [-1]), 'joblib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "1",
        "False",
    ]


def test_results_come_as_they_finish():
    release = threading.Event()
    results = run_tasks(
        lambda slow: slow and release.wait(30), [True, False], n_jobs=2, threads=True
    )
    assert next(results) is False
    release.set()
    assert list(results) == [True]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tasks_are_not_drawn_far_ahead_of_a_slow_reader(monkeypatch, n_jobs):
    monkeypatch.setattr(workers, "WINDOW", 8)
    drawn = itertools.count()
    results = run_tasks(abs, (next(drawn) for _ in range(50)), n_jobs=n_jobs, threads=True)
    first = next(results)
    time.sleep(0.2)
    assert next(drawn) <= 8
    assert len({first, *results}) == 50


def test_coverage_is_the_same_for_any_workers(cluster):
    fit = cd.glm("r ~ ph + calc", pd.read_csv(paths.ROOT / "data/urine.csv"), family="binomial")
    address = cluster(threads=1)
    for where in ({"n_jobs": 2}, {"scheduler": address}):
        assert os.getpid() not in set(run_tasks(lambda _: os.getpid(), range(4), **where))
        alone, shared = (
            fit.coverage("calc", methods=["r", "rstar"], replicates=25_000, rng=1, **options)
            for options in ({}, where)
        )
        pd.testing.assert_frame_equal(shared, alone, check_exact=True)


def test_a_cluster_and_n_jobs_exclude_each_other():
    with pytest.raises(ValueError, match="leave n_jobs out"):
        run_tasks(abs, [], n_jobs=2, scheduler="never contacted")
