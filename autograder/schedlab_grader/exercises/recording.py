"""A scene as plain data: the writes and waits that it makes, with none of the code behind them.

A step is one of `Cluster`'s verbs and not an HTTP request, since a request holds versions and
generated names that differ on the next cluster.
"""

import json
from collections.abc import Callable
from typing import Any, cast

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.kube.cluster import Cluster
from schedlab.kube.tables import Done
from schedlab.wording import listed
from schedlab_grader.exercises.lab import Exercise

# A verb, its arguments, and its named arguments.
Step = tuple[str, list[Any], dict[str, Any]]
VERBS = (
    *("apply", "run", "scale", "delete", "wait", "taint", "untaint", "label"),
    *("cordon", "uncordon", "drain", "set_gpus", "silence", "unsilence"),
)


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        from kubernetes.client import ApiClient

        return ApiClient().sanitize_for_serialization(value)
    return sorted(value) if isinstance(value, set | frozenset) else list(value)


class _Recorder:
    def __init__(self, spec: ClusterSpec) -> None:
        self.workers = spec.worker_names
        self.steps: list[Step] = []

    def __getattr__(self, verb: str) -> Callable[..., Done]:
        if verb not in VERBS:
            raise InputError(f"it uses cluster.{verb}")

        def note(*arguments: Any, **options: Any) -> Done:
            if verb == "apply":  # It may name a file, which students will not have.
                from schedlab.manifests import read_manifest

                manifest = arguments[0] if arguments else options.pop("manifest")
                arguments = ([document.body for document in read_manifest(manifest)],)
            # A copy, since the scene may go on to edit what it has passed.
            copies = json.loads(json.dumps([arguments, options], default=_plain))
            self.steps.append((verb, copies[0], copies[1]))
            return Done("")

        return note


def record_scene(exercise: Exercise) -> list[Step]:
    recorder = _Recorder(exercise.spec)
    try:
        exercise.scene(cast(Cluster, recorder))
    except Exception as error:
        raise InputError(
            f"The scene of {exercise.id} cannot be recorded: {str(error).rstrip('.')}. "
            "An exam's scene may use "
            f"cluster.workers and the verbs {listed(VERBS)}, and may not read the cluster."
        ) from error
    return recorder.steps


def replay_scene(steps: list[Step], cluster: Cluster) -> None:
    for verb, arguments, options in steps:
        if verb not in VERBS:
            raise InputError(f'it has the step "{verb}", from a newer schedlab. Upgrade schedlab.')
        getattr(cluster, verb)(*arguments, **options)
