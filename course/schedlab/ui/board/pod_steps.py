"""The steps that make, scale and remove pods."""

from schedlab.errors import InputError
from schedlab.kube import templates
from schedlab.kube.syntax import parse_toleration
from schedlab.manifests.scalars import to_yaml
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj
from schedlab.ui.board.step import Step, client_code, kubectl, literal, long_literal, operand

# Each kind that can be deleted, with the client's API and its name there.
_KINDS = {
    "pod": ("core", "pod"),
    "deployment": ("apps", "deployment"),
    "daemonset": ("apps", "daemon_set"),
    "statefulset": ("apps", "stateful_set"),
}


def create(
    name: str,
    *,
    replicas: int | None = None,
    tolerations: str = "",
    seconds: int | None = None,
    selector: str = "",
) -> Step:
    """A pod, or with `replicas` a Deployment. `seconds` limits its NoExecute tolerations."""
    if not name:
        raise InputError("Give it a name, such as web.")
    manifest = templates.workload(
        name,
        PAUSE_IMAGE,
        replicas=replicas,
        labels=None,
        tolerations=_tolerations(tolerations, seconds),
        node_selector=_node_selector(selector),
        gpus=0,
        spec=None,
    )
    api, kind = _KINDS[manifest["kind"].lower()]
    return Step(
        lambda cluster: cluster.apply(manifest),
        f"kubectl apply -f - <<'EOF'\n{to_yaml(manifest)}EOF",
        client_code(api, f'{api}.create_namespaced_{kind}("default", {long_literal(manifest)})'),
    )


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
    """An object as the controls name it, which is how kubectl would."""
    return f"{kind}/{name}" + ("" if namespace == "default" else f" -n {namespace}")


def _target(text: str) -> tuple[str, str, str]:
    match text.split():
        case [target]:
            namespace = "default"
        case [target, "-n", namespace]:
            operand(namespace)
        case _:
            raise InputError("Name one pod, such as bee, or one deployment/NAME.")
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


def delete(target: str, *, force: bool = False) -> Step:
    kind, name, namespace = _target(target)
    api, method = _KINDS[kind]
    flags = ["--force", "--grace-period=0"] if force else []
    grace = ", grace_period_seconds=0" if force else ""
    call = f"{api}.delete_namespaced_{method}({literal(name)}, {literal(namespace)}{grace})"
    return Step(
        lambda cluster: cluster.delete(f"{kind}/{name}", namespace=namespace, force=force),
        kubectl("delete", *reference(kind, name, namespace).split(), *flags),
        client_code(api, call),
    )


def reset() -> Step:
    python = "# Kubernetes has no reset. This is schedlab's own.\nimport schedlab\n\n"
    return Step(
        lambda cluster: cluster.reset(), "schedlab reset", python + "schedlab.connect().reset()"
    )
