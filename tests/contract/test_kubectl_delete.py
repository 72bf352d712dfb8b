"""`kubectl delete pod` returns when the pods that it deleted are gone, and no sooner."""

import subprocess

import pytest

from schedlab.rules.objects import namespace_of, uid_of
from tests.commands import kubectl
from tests.contract.objects import manifest, pod_spec, workload

pytestmark = pytest.mark.contract


def uids(cluster):
    cluster.wait()
    return {uid_of(pod) for pod in cluster.snapshot().pods if namespace_of(pod) == "default"}


@pytest.mark.parametrize(
    "command",
    [
        "delete pods --all",
        "-n default delete -l app=app po",
        "delete pod/app-2 pod/app-1 pod/app-0",
    ],
)
def test_it_does_not_wait_for_a_successor_of_the_same_name(cluster, command):
    """Left to itself, kubectl hangs in about a third of these deletions."""
    cluster.apply(workload("StatefulSet", replicas=3, serviceName="app"))
    for _ in range(5):
        old = uids(cluster)
        said = kubectl(cluster, *command.split(), timeout=120).stdout
        assert said.count("deleted from default namespace\n") == len(old) == 3
        assert old.isdisjoint(map(uid_of, cluster.snapshot().pods))


def test_it_waits_for_the_last_pod_in_any_namespace(cluster):
    kubectl(cluster, "create", "namespace", "hive")
    for namespace, finalizers in (("default", []), ("hive", ["example.com/hold"])):
        metadata = {"name": "bee", "labels": {"app": "bee"}, "finalizers": finalizers}
        pod = manifest("Pod", "bee", metadata=metadata, spec=pod_spec())
        cluster.apply(pod, namespace=namespace)
    command = [cluster.connection.home.kubectl, "delete", "pods", "-A", "-l", "app=bee"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as deletion:
        try:
            assert deletion.stdout.readline() == 'pod "bee" deleted from default namespace\n'
            with pytest.raises(subprocess.TimeoutExpired):
                deletion.wait(2)
        finally:
            release = '{"metadata": {"finalizers": null}}'
            kubectl(cluster, "patch", "pod", "bee", "-n", "hive", "--type=merge", "-p", release)
        assert deletion.wait(120) == 0


def test_a_failure_keeps_its_message_and_its_status(cluster):
    cluster.run("bee")
    done = kubectl(cluster, "delete", "pod", "bee", "ghost", check=False)
    assert (done.returncode, done.stdout) == (1, 'pod "bee" deleted from default namespace\n')
    assert '"ghost" not found' in done.stderr
