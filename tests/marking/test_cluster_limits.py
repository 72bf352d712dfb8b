"""A submission that overloads its cluster, beside one that does not."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.marking.notebooks import RIGHT, answered, marked

pytestmark = pytest.mark.cluster

# It ends by itself, so that a limit which fails does not take the machine with it.
LOAD = """
for number in range(400):
    data = dict(metadata=dict(name=f"c{number}"), data=dict(text="x" * 1_000_000))
    cluster.connection.api.post("/api/v1/namespaces/default/configmaps", data)
"""


def test_past_either_limit_only_that_submission_is_not_graded():
    loaded = answered(RIGHT | {"bee": LOAD})
    with ThreadPoolExecutor() as pool:
        memory = pool.submit(marked, loaded, backend="embedded", cluster_memory_mib=800)
        disk = pool.submit(marked, loaded, backend="embedded", cluster_disk_mib=200)
        limits = {"cluster_memory_mib": 800, "cluster_disk_mib": 200}
        assert marked(answered(RIGHT), backend="embedded", **limits).score == 7
    for marks, limit in (
        (memory.result(), "800 MiB of memory"),
        (disk.result(), "200 MiB of disk"),
    ):
        assert marks.score is None
        assert marks.problem.startswith("The load that this student's code put on its cluster")
        assert limit in marks.problem
