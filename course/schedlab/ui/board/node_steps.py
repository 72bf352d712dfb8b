"""The steps that change nodes. Taints and labels overwrite, so a copied step can be run twice."""

import textwrap

from schedlab.errors import InputError
from schedlab.explain.phrases import kubectl
from schedlab.kube.verbs.syntax import parse_labels, parse_taint, words
from schedlab.ui.board.step import Step, client_code, literal, long_literal, operand
from schedlab.wording import FEW_NODES

DRAIN_SECONDS = 20
DRAIN_FLAGS = {
    "ignore_daemonsets": "--ignore-daemonsets",
    "delete_emptydir_data": "--delete-emptydir-data",
    "force": "--force",
    "disable_eviction": "--disable-eviction",
    "dry_run": "--dry-run=client",
}


def _each(nodes: list[str]) -> str:
    if not nodes:
        raise InputError("Choose at least one node.")
    if len(nodes) <= FEW_NODES:
        return f"for name in {literal(nodes)}:"
    rows = textwrap.indent(textwrap.fill(literal(nodes)[1:-1], 44), "    ")
    return f"for name in [\n{rows},\n]:"


def taint(nodes: list[str], text: str, effect: str) -> Step:
    """Return a step that adds the taint `text`. An effect in `text` wins over `effect`."""
    first, *others = words([text], "team=blue")
    if others:
        raise InputError("Write one taint at a time, as key=value, with no spaces.")
    written = operand(first if ":" in first else f"{first}:{effect}")
    if written.endswith("-"):
        raise InputError("To remove a taint, use Untaint.")
    fields = {name: part for name, part in parse_taint(written)._asdict().items() if part}
    return Step(
        lambda cluster: cluster.taint(nodes, written, overwrite=True),
        kubectl("taint", "nodes", *nodes, written, "--overwrite"),
        client_code(
            "core",
            f"new = {long_literal(fields)}",
            _each(nodes),
            *_without(literal(fields["key"]), literal(fields["effect"])),
            '    patch = {"spec": {"taints": [*kept, new]}}',
            "    core.patch_node(name, patch)",
        ),
    )


def untaint(nodes: list[str], text: str) -> Step:
    pattern = parse_taint(operand(text))
    return Step(
        lambda cluster: cluster.untaint(nodes, text),
        kubectl("taint", "nodes", *nodes, f"{text}-"),
        client_code(
            "core",
            _each(nodes),
            *_without(literal(pattern.key), literal(pattern.effect)),
            '    core.patch_node(name, {"spec": {"taints": kept}})',
        ),
    )


def _without(key: str, effect: str) -> list[str]:
    return [
        "    # A patch replaces the whole list of taints.",
        "    kept = [",
        "        t for t in core.read_node(name).spec.taints or []",
        f"        if (t.key, t.effect) != ({key}, {effect})",
        "    ]",
    ]


def label(nodes: list[str], text: str) -> Step:
    changes = [operand(word) for word in words([text.replace(",", " ")], "disk=ssd")]
    patch = {"metadata": {"labels": parse_labels(changes)}}
    return Step(
        lambda cluster: cluster.label(nodes, *changes, overwrite=True),
        kubectl("label", "nodes", *nodes, *changes, "--overwrite"),
        client_code("core", _each(nodes), f"    core.patch_node(name, {literal(patch)})"),
    )


def cordon(nodes: list[str]) -> Step:
    python = client_code("core", *_set_cordon(nodes, True))
    return Step(lambda cluster: cluster.cordon(nodes), kubectl("cordon", *nodes), python)


def uncordon(nodes: list[str]) -> Step:
    python = client_code("core", *_set_cordon(nodes, False))
    return Step(lambda cluster: cluster.uncordon(nodes), kubectl("uncordon", *nodes), python)


def _set_cordon(nodes: list[str], cordoned: bool) -> list[str]:
    return [_each(nodes), f'    core.patch_node(name, {{"spec": {{"unschedulable": {cordoned}}}}})']


def drain(
    nodes: list[str], *, grace_period: int | None = None, pod_selector: str = "", **switches: bool
) -> Step:
    """Return a step that drains the nodes. `switches` are named as in DRAIN_FLAGS."""
    on = dict.fromkeys(DRAIN_FLAGS, False) | switches
    flags = [flag for name, flag in DRAIN_FLAGS.items() if on[name]]
    if grace_period is not None:
        flags.append(f"--grace-period={grace_period}")
    if pod_selector:
        flags.append(f"--pod-selector={pod_selector}")
    dry_run, removal = on["dry_run"], _removal(on["disable_eviction"], grace_period)
    selector = f", label_selector={literal(pod_selector)}" if pod_selector else ""
    listing = "    print([pod.name for pod in leaving])"
    python = client_code(
        "core",
        "def pods_on(name):",
        "    return core.list_pod_for_all_namespaces(",
        f'        field_selector=f"spec.nodeName={{name}}"{selector}',
        "    ).items",
        *([] if dry_run else _set_cordon(nodes, True)),
        _each(nodes),
        "    leaving = []",
        "    for pod in pods_on(name):",
        *_drain_rules(on["ignore_daemonsets"], on["delete_emptydir_data"], on["force"]),
        "        leaving.append(pod.metadata)",
        *([listing] if dry_run else _until_gone(removal)),
        waits=not dry_run,
    )
    return Step(
        lambda cluster: cluster.drain(
            nodes, grace_period=grace_period, pod_selector=pod_selector, timeout=DRAIN_SECONDS, **on
        ),
        kubectl("drain", *nodes, *flags, f"--timeout={DRAIN_SECONDS}s"),
        python,
        is_slow=True,
    )


def _drain_rules(ignore_daemonsets: bool, delete_emptydir_data: bool, force: bool) -> list[str]:
    """Return Python lines for the checks that kubectl makes itself, as the API has no drain."""

    def refuse(why: str) -> str:
        return f'    raise RuntimeError(f"{{pod.metadata.name}} {why}")'

    lines = [
        "owners = [o.kind for o in pod.metadata.owner_references or []]",
        'live = pod.status.phase not in ("Succeeded", "Failed")',
        'if "Node" in owners:  # A static pod stays.',
        "    continue",
        'if live and "DaemonSet" in owners:',
        "    continue" if ignore_daemonsets else refuse("belongs to a DaemonSet"),
    ]
    if not delete_emptydir_data:
        lines += ["if live and any(v.empty_dir for v in pod.spec.volumes or []):"]
        lines += [refuse("has emptyDir data")]
    if not force:
        lines += ["if live and not owners:", refuse("has no controller")]
    return [f"        {line}" for line in lines]


def _removal(disable_eviction: bool, grace_period: int | None) -> list[str]:
    if disable_eviction:
        grace = "" if grace_period is None else f", grace_period_seconds={grace_period}"
        return [f"core.delete_namespaced_pod(pod.name, pod.namespace{grace})"]
    options = {"deleteOptions": {"gracePeriodSeconds": grace_period}}
    extra = "" if grace_period is None else f", {literal(options)[1:-1]}"
    return [
        f'eviction = {{"metadata": {{"name": pod.name}}{extra}}}',
        "core.create_namespaced_pod_eviction(pod.name, pod.namespace, eviction)",
    ]


def _until_gone(removal: list[str]) -> list[str]:
    lines = [
        f"deadline = time.monotonic() + {DRAIN_SECONDS}",
        "while leaving:",
        "    if time.monotonic() > deadline:",
        '        raise RuntimeError(f"{leaving[0].name} has not left")',
        "    for pod in leaving:",
        "        try:",
        *(f"            {line}" for line in removal),
        "        except client.ApiException as error:",
        "            # It has gone, or its budget says: not yet.",
        "            if error.status not in (404, 429):",
        "                raise",
        "    time.sleep(0.2)",
        "    here = [pod.metadata.uid for pod in pods_on(name)]",
        "    leaving = [pod for pod in leaving if pod.uid in here]",
    ]
    return [f"    {line}" for line in lines]
