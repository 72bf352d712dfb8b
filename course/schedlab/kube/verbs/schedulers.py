"""Applying a KubeSchedulerConfiguration, which the API server stores only inside a ConfigMap."""

import re
from contextlib import suppress

import yaml

from schedlab.api import Api, paths
from schedlab.errors import ClusterError, InputError
from schedlab.kube.snapshots import served_profiles
from schedlab.manifests import Document, schedulers
from schedlab.manifests.document import report
from schedlab.polling import poll
from schedlab.rules import profiles
from schedlab.rules.objects import Obj, name_of

_COLLECTION = paths.within(profiles.CONFIG_MAPS, "kube-system")
_ANSWER_SECONDS = 60


def apply_configuration(api: Api, document: Document) -> list[str]:
    """Start a scheduler, in place of one with any of its names. A refusal changes nothing."""
    schedulers.require_allowed(document, {})
    names = list(schedulers.profiles_in(document))
    name = "scheduler-" + re.sub("[^a-z0-9]+", "-", names[0][:60].lower()).strip("-")
    holders = [one for one in api.items(profiles.CONFIG_MAPS) if _is_about(one, name, names)]
    old = max(holders, key=lambda one: bool(served_profiles(one)), default=None)
    data = {"scheduler.yaml": yaml.safe_dump(document.body, sort_keys=False)}
    new = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    stored = _rewrite(api, old, new) if old else api.post(_COLLECTION, new)
    status = _await_answer(api, stored)
    if status.startswith(profiles.SERVING):
        warnings = [f"Warning: {report([one])}" for one in schedulers.slips(document)]
        where = f"configmap/{name_of(stored)} in {stored['metadata']['namespace']}"
        return [f"{where}: {status.partition('. ')[0]}", *warnings]
    if old:
        _await_answer(api, _rewrite(api, stored, old))
    else:
        api.delete(paths.of(stored))
        poll(lambda: not api.find(paths.of(stored)), _ANSWER_SECONDS)
    # The status counts the lines of the stored text, and not those that the student wrote.
    if reason := schedulers.reason_in_refusal(status):
        status = f"Refused. {schedulers.refusal(reason, document)}"
    raise InputError(f"{status}\nThe schedulers are as they were.")


def _is_about(holder: Obj, name: str, names: list[str]) -> bool:
    if paths.of(holder) == f"{_COLLECTION}/{name}":
        return True
    if text := profiles.configuration_in(holder):
        with suppress(InputError):
            return bool(schedulers.profiles_in(schedulers.configuration_from(text)).keys() & names)
    return False


def _rewrite(api: Api, live: Obj, wanted: Obj) -> Obj:
    parts = ("data", "binaryData")
    patch = {part: dict.fromkeys(live.get(part, {})) | wanted.get(part, {}) for part in parts}
    return api.patch(paths.of(live), patch)


def answer_about(api: Api, config_map: Obj) -> list[str]:
    """Say what became of the configuration in the ConfigMap, if it holds one."""
    return [_await_answer(api, config_map)] if profiles.configuration_in(config_map) else []


def _await_answer(api: Api, holder: Obj) -> str:
    status = poll(lambda: profiles.answer_to(api.get(paths.of(holder))), _ANSWER_SECONDS)
    if not status:
        raise ClusterError("The scheduler did not start.", "Try `cluster.reset()`.")
    return status
