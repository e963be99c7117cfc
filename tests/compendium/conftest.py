"""A scratch project, with this one's library and two small notebooks of its own."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from compendium import paths

# A lesson with everything that a real one has.
LESSON = """\
# %% [markdown]
# # A lesson

# %% tags=["parameters"]
n = 3  # of parts; needs n > 0
scale = 1.0
sizes = [1, 2]
loud = True
label = "plain"
seed = 1
data_file = "data/numbers.csv"

# %%
import matplotlib.pyplot as plt
import numpy as np

import compendium
import confdist.progress

run = compendium.start("lesson", globals())
total = scale * sum(map(float, run.input(data_file).read_text().split()))

# %%
assert n != 13, "unlucky"

# %%
run.say(f"The total is {total:.2f}.")
run.record(total=total, draw=np.random.default_rng(seed).normal(), label=label)
run.record(types=" ".join(type(value).__name__ for value in (n, scale, sizes, loud)))
run.reproduce({"third": 1 / n})

# %%
fig, ax = plt.subplots(figsize=(2, 1))
ax.plot(sizes)
run.figure(fig, "line", alt="A line")
"""

# One that logs each start, waits while a file named after it exists, and dies on request.
WAITER = """\
# %% tags=["parameters"]
k = 0

# %%
import os
import time
from pathlib import Path

Path(os.environ["COMPENDIUM_OUTPUT"], "results.csv").write_text(f"a,b,c,d\\n,,k,{k}\\n")
with open("../started", "a") as log:
    print(k, os.getpid(), file=log)
for _ in range(1200):
    if Path(f"../hold{k}").exists():
        time.sleep(0.05)

# %%
if k < 0:
    os._exit(1)

# %%
print("finished")
"""

PUBLISHED = """\
id,source,place,quantity,published,digits,kind,notebook,expected,note
third,A work,Table 1,one third,0.333,3,exact,01_lesson,reproduced,
"""


# A simulation of a share, whose design comes from a module of the reader's own.
COIN = """\
# %% tags=["parameters"]
bias = 0.0
label = "plain"
tosses = 400  # sets the replicates
luck = 1  # sets the seed

# %%
import numpy as np
import pandas as pd
from mydesign import CHANCE

import compendium

run = compendium.start("coin", globals())
assert bias < 0.5, label
share = np.random.default_rng(luck).binomial(tosses, CHANCE + bias) / tosses
index = pd.MultiIndex.from_tuples([("a / b", 1), (label, 2)], names=["coin", "number"])
error = (share * (1 - share) / tosses) ** 0.5
run.record_table("heads", pd.DataFrame({"share": share, "share_se": error, "odd": share}, index))
run.record(bias=bias)
run.reproduce({"heads": share}, replicates=tosses)
"""


class Project:
    def __init__(self, root):
        self.root = root
        self.environment = {**os.environ, "PYTHONPATH": str(root / "lib")}

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "compendium", *arguments],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def command(self, *arguments, status=0):
        with self.start(*arguments) as process:
            output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
        return output

    def committed(self):
        folders = [self.root / name for name in ("notebooks", "figures", "data", "docs")]
        return {path: path.read_bytes() for folder in folders for path in folder.glob("*.*")}

    def results(self, out):
        with (self.root / out / "results.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def manifest(self, out):
        return json.loads((self.root / out / "manifest.json").read_text())

    def started(self):
        """The value of k and the process id of each run of the waiter so far."""
        log = self.root / "started"
        lines = log.read_text().splitlines() if log.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    @staticmethod
    def wait_until(condition):
        for _ in range(2400):
            if condition():
                return
            time.sleep(0.05)
        pytest.fail("waited two minutes in vain")


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("template"))
    shutil.copytree(paths.LIB / "compendium", project.root / "lib/compendium")
    project.write("lib/confdist/__init__.py", "")
    for name in ("extras.py", "progress.py", "workers.py"):
        shutil.copy(paths.LIB / "confdist" / name, project.root / "lib/confdist")
    project.write("lib/confdist_toolkit/__init__.py", "")
    toolkit = paths.library()["confdist_toolkit"]
    shutil.copy(toolkit / "cluster.py", project.root / "lib/confdist_toolkit")
    project.write("notebooks/01_lesson.py", LESSON)
    project.write("data/numbers.csv", "1\n2\n")
    project.write("data/published.csv", PUBLISHED)
    (project.root / "docs").mkdir()
    project.command("build")
    return project


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    """A built copy of the scratch project, at which `compendium.paths` also points."""
    root = tmp_path / "my project"
    shutil.copytree(template.root, root)
    for name in ("LIB", "NOTEBOOKS", "FIGURES", "PUBLISHED", "LEDGER", "LEDGER_PAGE", "ROOT"):
        monkeypatch.setattr(paths, name, root / getattr(paths, name).relative_to(paths.ROOT))
    return Project(root)


@pytest.fixture
def waiter(project):
    project.write("notebooks/02_waiter.py", WAITER)
    return project


@pytest.fixture
def coin(project):
    project.write("notebooks/02_coin.py", COIN)
    project.write("notebooks/mydesign.py", "CHANCE = 0.25\n")
    project.edit("data/published.csv", ",note\n", ",note,replicates\n")
    row = "heads,A work,Table 2,heads,0.250,3,simulated,coin,consistent,,1000\n"
    project.write("data/published.csv", (project.root / "data/published.csv").read_text() + row)
    return project


@pytest.fixture
def cluster(tmp_path):
    """Start a Dask scheduler and a worker process on loopback, and give the address."""
    processes = []

    def start(environment=None, threads=2):
        file = tmp_path / "scheduler.json"
        shared = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        for role in (["scheduler", "--port=0"], ["worker", f"--nthreads={threads}", "--no-nanny"]):
            command = [sys.executable, "-m", "dask", *role, *shared, f"--scheduler-file={file}"]
            processes.append(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
            )
        Project.wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        return json.loads(file.read_text())["address"]

    yield start
    for process in processes:
        process.kill()
        process.wait()
