"""`python -m tests.benchmarks.size`: growing and shrinking the embedded cluster."""

import os
import statistics
import tempfile
from pathlib import Path

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.kube.cluster import Cluster
from tests.benchmarks.cluster import idle, timed

SIZES = (6, 30, 200)


def there_and_back(home, workers):
    grow = timed(lambda: lifecycle.up(home, ClusterSpec("embedded", workers)))
    reset = timed(Cluster(home).reset)
    return grow, reset, timed(lambda: lifecycle.up(home, ClusterSpec("embedded", 3)))


def main():
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        os.environ.update(SCHEDLAB_HOME=folder, SCHEDLAB_OWNER=str(os.getpid()))
        try:
            lifecycle.up(home, ClusterSpec("embedded", 3))
            for workers in SIZES:
                runs = [there_and_back(home, workers) for _ in range(3)]
                grow, reset, shrink = map(statistics.median, zip(*runs, strict=True))
                print(f"{workers} workers: grow {grow:.2f}, reset {reset:.2f}, shrink {shrink:.2f}")
            lifecycle.up(home, ClusterSpec("embedded", SIZES[-1]))
            Cluster(home).reset()
            idle(home)
        finally:
            lifecycle.down(home)


if __name__ == "__main__":
    main()
