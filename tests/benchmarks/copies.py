"""Starts and rehearsals, against another release and kind: python -m tests.benchmarks.copies -h"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from schedlab import SchedlabError, rehearse
from schedlab.backends.home import Home
from schedlab.backends.kind.engine import working_engine
from schedlab.kube.cluster import Cluster
from tests.benchmarks.releases import Release
from tests.commands import BIN
from tests.copies.fleet import healthy, plant
from tests.machine import processes


def starts(ours, theirs):
    ways = {"this release": (ours.first_pod, 3), "the other": (theirs.first_pod, 3)}
    try:
        working_engine()
        ways["kind"] = (lambda: ours.first_pod("--backend", "kind"), 1)
    except SchedlabError as error:
        print(f"kind is left out. {error}")
    times = {name: [] for name in ways}
    for _ in range(3):
        for name, (start, count) in ways.items():
            times[name] += [start() for _ in range(count)]
    medians = {name: statistics.median(found) for name, found in times.items()}
    for name, seconds in medians.items():
        print(f"up, {name}: {seconds:.2f} s, {seconds / medians['this release']:.1f} times ours")
    return medians["the other"]


def resident_mib(home):
    """The cluster's, and that of the command which starts it."""
    with suppress(OSError, ValueError, LookupError, psutil.Error):
        running = [*processes(home).values(), *psutil.Process().children()]
        return sum(process.memory_info().rss for process in running) >> 20
    return 0


def copy(ours, nodes, ordinary):
    dump, home = healthy(nodes).saved(ours.folder / "dump.json"), Home(ours.folder / "home")

    def use():
        start = time.perf_counter()
        first = ours.to_first_pod("--from", dump)
        ours.run("schedlab", "kubectl", "create", "deployment", "web", "--image=nginx")
        ours.run("schedlab", "kubectl", "rollout", "status", "deployment/web")
        return first, time.perf_counter() - start

    with ThreadPoolExecutor() as pool:
        using, peak = pool.submit(use), 0
        while not using.done():
            peak = max(peak, resident_mib(home))
            time.sleep(0.2)
    first, deployed = using.result()
    pods = len(Cluster(home).snapshot().pods)
    print(
        f"{nodes} nodes, {pods} pods, {dump.stat().st_size >> 20} MiB of JSON: a pod at {first:.1f}"
        f" s ({first / ordinary:.1f} of the other's starts), a Deployment at {deployed:.1f} s,"
        f" {peak} MiB at most, of {home.spec().memory_mib} allowed for",
        flush=True,
    )
    ours.run("schedlab", "down")


def rehearsals():
    fleet = healthy(40)
    plant(fleet)
    for name, play in (
        ("drain of one node", lambda: rehearse.drain(fleet.nodes[0], dump=fleet.dump())),
        ("upgrade", lambda: rehearse.upgrade(dump=fleet.dump())),
    ):
        start = time.perf_counter()
        print(f"{name}: {play().headline} {time.perf_counter() - start:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the bin folder of the other release")
    parser.add_argument("--nodes", type=int, nargs="*", default=[40, 250, 500, 1000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Release(BIN, Path(folder, "a")), Release(options.other, Path(folder, "b"))
        for release in (ours, theirs):
            release.prepare()
        ordinary = starts(ours, theirs)
        for nodes in options.nodes:
            copy(ours, nodes, ordinary)
    rehearsals()


if __name__ == "__main__":
    main()
