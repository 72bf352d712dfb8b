"""`make bench`: both backends in one run. Run it on a quiet machine."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from schedlab import WORKERS, SchedlabError
from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.kind.engine import working_engine
from schedlab.kube.cluster import Cluster
from schedlab.kube.verbs.run import manifest_to_run
from schedlab.polling import poll
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import is_ready
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.notebooks.source import all_labs, find_lab
from tests.commands import run, schedlab
from tests.machine import processes

IDLE_SECONDS = 30
PODS = "/api/v1/namespaces/default/pods"


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median(action, times=15):
    return statistics.median(timed(action) for _ in range(times))


def first_pod(home, backend):
    def start():
        schedlab("up", "--backend", backend)
        api = home.api()
        api.post(PODS, manifest_to_run("first", PAUSE_IMAGE))
        assert poll(lambda: is_ready(api.get(f"{PODS}/first")), 120, slowest=0.01)

    lifecycle.down(home)
    return timed(start)


def scenes(cluster, labs):
    """One scene after another, as in a lab: each set-up also clears the one before."""
    exercises = [exercise for lab in labs for exercise in lab.exercises.values()]
    return [timed(lambda e=exercise: Attempt(e, cluster).close()) for exercise in exercises]


def check(cluster, toleration, score):
    with Attempt(find_lab("01-taints").exercises["bee-tolerates"], cluster) as attempt:
        cluster.run("bee", tolerations=[toleration])
        cluster.wait()
        assert attempt.judge().score == score
        return median(attempt.judge)


def speeds(home, backend, starts, labs):
    figures = {
        "up, to a first Running pod": statistics.median(
            first_pod(home, backend) for _ in range(starts)
        )
    }
    cluster = Cluster(home)
    bare = [home.kubectl, "get", "nodes"]
    times = scenes(cluster, labs)
    return figures | {
        f"set up a scene, median of {len(times)}": statistics.median(times),
        f"set up a scene, mean of {len(times)}": statistics.mean(times),
        "check a right answer": check(cluster, "spray=mortein:NoSchedule", 2),
        "check a wrong answer": check(cluster, "spray=mortien:NoSchedule", 0),
        "kubectl get nodes": median(lambda: run(*bare)),
        "schedlab kubectl get nodes": median(lambda: schedlab(*["kubectl", *bare[1:]])),
        "schedlab status": median(lambda: schedlab("status")),
    }


def resident_mib(home):
    return sum(process.memory_info().rss for process in processes(home).values()) >> 20


def idle(home):
    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in processes(home).values())

    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds() - before) / IDLE_SECONDS
    print(f"idle: {resident_mib(home)} MiB resident, {share:.1%} of a core")


def big_scene(cluster):
    def fill():
        cluster.run("swarm", replicas=300)
        cluster.wait("deployment/swarm")

    cluster.reset()
    print(f"300 pods: Running after {timed(fill):.1f} s,", end=" ")
    print(
        f"a settled look {median(cluster.wait, 5):.2f} s,",
        f"{resident_mib(cluster.connection.home)} MiB,",
        end=" ",
    )
    print(f"reset {timed(cluster.reset):.1f} s")


def many_resets(cluster, count):
    for done in range(1, count + 1):
        cluster.taint(WORKERS, "spray=mortein:NoSchedule")
        cluster.run("mosquito")
        cluster.run("bees", replicas=3, tolerations=["spray"])
        cluster.wait()
        cluster.reset()
        if done % max(1, count // 5) == 0:
            sizes = {
                k: p.memory_info().rss >> 20 for k, p in processes(cluster.connection.home).items()
            }
            print(f"after {done} resets: {sum(sizes.values())} MiB resident, {sizes}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resets", type=int, default=500)
    parser.add_argument(
        "--labs", nargs="+", default=["01-taints", "02-tolerations"], choices=all_labs()
    )
    options = parser.parse_args()
    labs = [find_lab(name) for name in options.labs]
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        os.environ.update(SCHEDLAB_HOME=folder, SCHEDLAB_OWNER=str(os.getpid()))
        try:
            embedded = speeds(home, "embedded", 5, labs)
            try:
                working_engine()
                kind = speeds(home, "kind", 2, labs)
            except SchedlabError as error:
                kind = {}
                print(f"kind is left out. {error}")
            print(f"{'seconds':34}{'embedded':>10}{'kind':>10}{'ratio':>8}")
            for name, ours in embedded.items():
                theirs = f"{kind[name]:10.3f}{kind[name] / ours:8.1f}" if kind else ""
                print(f"{name:34}{ours:10.3f}{theirs}", flush=True)
            first_pod(home, "embedded")
            idle(home)
            many_resets(Cluster(home), options.resets)
            big_scene(Cluster(home))
        finally:
            lifecycle.down(home)


if __name__ == "__main__":
    main()
