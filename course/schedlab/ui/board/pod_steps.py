"""The steps that make, scale and remove pods."""

import re
from collections.abc import Collection

from schedlab.errors import InputError
from schedlab.explain.phrases import kubectl
from schedlab.kube.cluster import Cluster
from schedlab.kube.verbs.apply import dry_run
from schedlab.kube.verbs.run import manifest_to_run
from schedlab.kube.verbs.syntax import parse_toleration
from schedlab.manifests import read_manifest
from schedlab.manifests.scalars import to_yaml
from schedlab.rules.kinds import KINDS, split_namespace, with_namespace
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj, name_of, namespace_of, node_of
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.board.step import Step, client_code, literal, long_literal, operand

# Each kind that the board can delete, with the client's API and its snake_case name there.
_KINDS = {
    name.lower(): (KINDS[name].group or "core", re.sub(r"\B([A-Z])", r"_\1", name).lower())
    for name in ("Pod", "Deployment", "DaemonSet", "StatefulSet", "Job")
}
_FORCE = ["--force", "--grace-period=0"]


def create(
    name: str,
    *,
    replicas: int | None = None,
    tolerations: str = "",
    seconds: int | None = None,
    selector: str = "",
    stranded: Collection[str] = (),
) -> Step:
    """Return a step that makes a pod, or with `replicas` a Deployment.

    `seconds` limits its NoExecute tolerations. The step first deletes any object of that name, so
    that its code works whenever it is pasted.
    """
    name, namespace = _one_name(name, "Give it a name, such as web or web -n hive.")
    manifest = manifest_to_run(
        operand(name),
        PAUSE_IMAGE,
        replicas=replicas,
        labels=None,
        tolerations=_tolerations(tolerations, seconds),
        node_selector=_node_selector(selector),
        gpus=0,
        spec=None,
    )
    api, kind = _KINDS[manifest["kind"].lower()]
    force = reference(kind, name, namespace) in stranded

    def run(cluster: Cluster) -> str:
        connection = cluster.connection
        # A form with a mistake in it must not cost the student the old one.
        dry_run(connection.api, connection.kinds, read_manifest(manifest)[0], namespace)
        if not connection.api.find(connection.kinds.for_manifest(manifest, namespace).path):
            return cluster.apply(manifest, namespace=namespace)
        deleted = cluster.delete(f"{kind}/{name}", namespace=namespace, force=force)
        return f"{deleted}\n{cluster.apply(manifest, namespace=namespace)}"

    old = with_namespace(f"{kind} {name}", namespace).split()
    deletion = kubectl("delete", *old, "--ignore-not-found", *(_FORCE if force else []))
    grace = ", grace_period_seconds=0" if force else ""
    python = client_code(
        api,
        f"# An old {kind} of this name has to go first.",
        f"old = {literal({'field_selector': f'metadata.name={name}'})}",
        f"{api}.delete_collection_namespaced_{kind}({literal(namespace)}, **old{grace})",
        *_until_gone(f"{api}.list_namespaced_{kind}({literal(namespace)}, **old)"),
        f"{api}.create_namespaced_{kind}({literal(namespace)}, {long_literal(manifest)})",
        waits=True,
    )
    creation = kubectl(*with_namespace("apply", namespace).split(), "-f", "-")
    return Step(run, f"{deletion}\n{creation} <<'EOF'\n{to_yaml(manifest)}EOF", python)


def _tolerations(text: str, seconds: int | None) -> list[Obj]:
    parsed = map(parse_toleration, text.replace(",", " ").split())
    tolerations = [one for one in parsed if isinstance(one, dict)]
    if seconds is not None:
        timed = [one for one in tolerations if one.get("effect") == "NoExecute"]
        if not timed:
            raise InputError("Seconds need a NoExecute toleration, such as team=blue:NoExecute.")
        for one in timed:
            one["tolerationSeconds"] = seconds
    return tolerations


def _node_selector(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in text.replace(",", " ").split()]
    for key, equals, _ in pairs:
        if not key or not equals:
            raise InputError("Write a node selector as key=value, such as disk=ssd.")
    return {key: value for key, _, value in pairs}


def reference(kind: str, name: str, namespace: str) -> str:
    """Name an object as kubectl would, such as `pod/bee -n hive`."""
    return with_namespace(f"{kind}/{name}", namespace)


def _one_name(text: str, advice: str) -> tuple[str, str]:
    name, namespace = split_namespace(text)
    if len(name.split()) != 1:
        raise InputError(advice)
    return name, operand(namespace or "default")


def _target(text: str) -> tuple[str, str, str]:
    target, namespace = _one_name(text, "Name one pod, such as bee, or one deployment/NAME.")
    kind, _, name = target.rpartition("/")
    if (kind := kind.lower() or "pod") not in _KINDS or not name:
        raise InputError(f"Write KIND/NAME. The board knows these kinds: {', '.join(_KINDS)}.")
    return kind, name, namespace


def scale(target: str, replicas: int) -> Step:
    kind, name, namespace = _target(target)
    return Step(
        lambda cluster: cluster.scale(f"{kind}/{name}", replicas, namespace=namespace),
        kubectl("scale", *reference(kind, name, namespace).split(), f"--replicas={replicas}"),
        client_code(
            "apps",
            f"apps.patch_namespaced_{_KINDS[kind][1]}_scale(",
            f'    {literal(name)}, {literal(namespace)}, {{"spec": {{"replicas": {replicas}}}}})',
        ),
    )


def stranded_pods(snapshot: Snapshot) -> set[str]:
    """Return the pods on nodes that do not exist. Only force deletes such a pod."""
    lost = (pod for pod in snapshot.pods if node_of(pod) and not snapshot.node(node_of(pod)))
    return {reference("pod", name_of(pod), namespace_of(pod)) for pod in lost}


def delete(target: str, *, force: bool = False, stranded: Collection[str] = ()) -> Step:
    kind, name, namespace = _target(target)
    force = force or reference(kind, name, namespace) in stranded
    api, method = _KINDS[kind]
    flags = _FORCE if force else []
    options = ", grace_period_seconds=0" if force else ""
    if kind == "job":  # Unlike kubectl, the API leaves a Job's pods behind unless it is told.
        options += ', propagation_policy="Background"'
    call = f"{api}.delete_namespaced_{method}({literal(name)}, {literal(namespace)}{options})"
    which = f"{literal(namespace)}, field_selector={literal(f'metadata.name={name}')}"
    return Step(
        lambda cluster: cluster.delete(f"{kind}/{name}", namespace=namespace, force=force),
        kubectl("delete", *reference(kind, name, namespace).split(), *flags),
        client_code(
            api, call, *_until_gone(f"{api}.list_namespaced_{method}({which})"), waits=True
        ),
    )


def _until_gone(listing: str) -> list[str]:
    # It is no use to wait for the name to go, since a StatefulSet brings it back.
    return [
        "while any(",
        "    one.metadata.deletion_timestamp",
        f"    for one in {listing}.items",
        "):",
        "    time.sleep(0.1)",
    ]


def reset() -> Step:
    python = "# Kubernetes has no reset. This is schedlab's own.\nimport schedlab\n\n"
    return Step(
        lambda cluster: cluster.reset(), "schedlab reset", python + "schedlab.connect().reset()"
    )
