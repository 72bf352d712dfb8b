"""Finds how many replicas of a workload would run."""

from schedlab.api import paths
from schedlab.backends.pod_limit import MAX_PODS_IN_A_COPY
from schedlab.copies.owners import app_title
from schedlab.errors import InputError
from schedlab.rehearse.record import Record
from schedlab.rehearse.result import App
from schedlab.rules.kinds import BY_WORD, split_namespace, split_reference
from schedlab.rules.objects import Obj, controller_of, namespace_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import counted, did_you_mean, some

_FIRST_STEP = 8


def scalable(target: str, namespace: str | None, snapshot: Snapshot) -> Obj:
    target, named = split_namespace(target)
    namespace = named or namespace
    word, name = split_reference(target)
    kind = BY_WORD[word].name.lower() if word in BY_WORD else word
    workloads = (*snapshot.deployments, *snapshot.statefulsets, *snapshot.replicasets)
    apps = {App(app_title(w), namespace_of(w)): w for w in workloads if not controller_of(w)}
    near = [app for app in apps if namespace in (None, app.namespace)]
    found = [app for app in near if app.target == f"{kind or app.target.partition('/')[0]}/{name}"]
    if len(found) > 1:
        raise InputError(f'"{target}" could be {some(found, 5)}. Give the kind and the namespace.')
    if not found:
        guess = did_you_mean(f"{kind or 'deployment'}/{name}", (app.target for app in near))
        where = f' in the namespace "{namespace}"' if namespace else ""
        raise InputError(
            f'There is no Deployment, StatefulSet or ReplicaSet "{target}"{where}.'
            f"{guess or ' Name one such as deployment/web.'}"
        )
    return apps[found[0]]


def scale(record: Record, workload: Obj, replicas: int | None) -> str:
    """Raise the count until a pod does not run, or `replicas` do. Return the headline."""
    stage, app = record.stage, record.app_of(workload)
    most = MAX_PODS_IN_A_COPY if replicas is None else replicas
    asked = had = record.ran.pop(app, 0)
    while True:
        # In steps, since every pod too many costs the scheduler a pass over the nodes.
        asked = min(most, max(2 * asked, _FIRST_STEP))
        stage.progress(f"Trying {counted(asked, 'replica')}")
        stage.api.patch(f"{paths.of(workload)}/scale", {"spec": {"replicas": asked}})
        stage.settle()
        pods = record.apps()[app]
        record.room = room = len(record.running(pods))
        if room < asked or asked == most:
            break
    if room < asked:
        limit = record.why_short(app, pods)
        if replicas is None:
            record.notes.append(f"Why no more: {limit.detail}")
        else:
            record.block(app, limit)
    if replicas is not None:
        return f"{room} of {counted(replicas, 'replica')} of {app} would run."
    count = f"{'At least ' if room == most else ''}{counted(room, 'replica')}"
    return f"{count} of {app} would run in all, against {had} now."
