"""Runs a real kube-scheduler for each ConfigMap that holds a configuration."""

import threading
from collections.abc import Callable
from contextlib import suppress

from schedlab.api import Api, Mirror, Refused, paths
from schedlab.api.client import STRATEGIC
from schedlab.backends.ledger import Ledger
from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab.polling import poll
from schedlab.rules import profiles
from schedlab.rules.objects import (
    Obj,
    gates_of,
    is_terminating,
    name_of,
    namespace_of,
    scheduler_of,
    uid_of,
    version_of,
)
from schedlab.wording import listed

MOST_SCHEDULERS = 3
_TOO_MANY = (
    f"Refused. {MOST_SCHEDULERS} schedulers of your own are running, which is the limit. Delete "
    "the ConfigMap of one, or put several profiles in one configuration."
)
_START_SECONDS = 60
_OURS = [profiles.FINALIZER]
# Only a scheduler that has accepted its configuration and listed the nodes logs both.
_SIGNS_OF_LIFE = ("Starting Kubernetes Scheduler", '"Add event for node"')

# Starts a scheduler through the ledger under this name, with this configuration.
Launch = Callable[[str, Obj], None]


class OwnSchedulers:
    """All of them write to the default scheduler's log, where the explainer finds their scores."""

    def __init__(self, api: Api, ledger: Ledger, launch: Launch) -> None:
        self._api, self._ledger, self._launch = api, ledger, launch
        # An edit must stop the old scheduler before the next pod is made, so a tick is too late.
        self._mirror = Mirror(api, profiles.CONFIG_MAPS, lambda change, obj: self.check())
        self._lock = threading.Lock()
        # Both are by digest: the profiles of each running scheduler, and each lasting status.
        self._running: dict[str, dict[str, str]] = {}
        self._statuses: dict[str, str] = {}

    def start(self) -> None:
        self._mirror.start()

    def stop(self) -> None:
        self._mirror.stop()
        with self._lock:
            while self._running:
                self._ledger.end(self._running.popitem()[0])

    def check(self) -> None:
        """Bring the programs into line with the ConfigMaps, and say how each has fared."""
        with self._lock:
            everything = sorted(self._mirror.objects(), key=version_of)
            holders = filter(profiles.configuration_in, everything)
            wanted = {profiles.digest_of(one): one for one in holders if not is_terminating(one)}
            for digest in self._running.keys() - wanted.keys():
                self._end(digest)
            self._statuses = {key: text for key, text in self._statuses.items() if key in wanted}
            for digest, holder in wanted.items():
                with suppress(SchedlabError):  # It has just gone, or a policy forbids the write.
                    self._answer(digest, holder)
            for one in filter(profiles.is_held, everything):
                if profiles.digest_of(one) not in wanted:
                    with suppress(SchedlabError):
                        self._mark(one, {"$deleteFromPrimitiveList/finalizers": _OURS})

    def _answer(self, digest: str, holder: Obj) -> None:
        if not profiles.is_held(holder):
            self._mark(holder, {"finalizers": _OURS})
        status = self._statuses.get(digest) or self._serve(digest, holder)
        if digest in self._running and self._ledger.has_stopped(digest):
            self._end(digest)
            status = self._statuses[digest] = "Its scheduler has stopped. Edit it, or delete it."
        if profiles.answer_to(holder) != status:
            self._mark(holder, {"annotations": {profiles.STATUS: status, profiles.ANSWERS: digest}})

    def _serve(self, digest: str, holder: Obj) -> str:
        """Start the scheduler, and return its status. That is kept unless it can change."""
        from schedlab.manifests import schedulers  # Most clusters never need the parser.
        from schedlab.manifests.document import report

        try:
            document = schedulers.configuration_from(profiles.configuration_in(holder))
            names = list(schedulers.profiles_in(document))
        except InputError as error:
            return self._statuses.setdefault(digest, f"Refused. {error}")
        if len(self._running) >= MOST_SCHEDULERS:
            return _TOO_MANY
        try:
            taken = {name: by for served in self._running.values() for name, by in served.items()}
            schedulers.require_allowed(document, taken)
        except InputError as error:
            return f"Refused. {error}"
        log = self._run(digest, document.body)
        if self._ledger.has_stopped(digest):
            self._ledger.end(digest)
            status = f"Refused. {schedulers.refusal(schedulers.reason_in(log), document)}"
        else:
            title = f"the ConfigMap {name_of(holder)} in {namespace_of(holder)}"
            self._running[digest] = dict.fromkeys(names, title)
            slips = list(schedulers.slips(document))
            status = f"{profiles.SERVING}{listed(names)}. {report(slips) if slips else ''}".strip()
        return self._statuses.setdefault(digest, status)

    def _run(self, digest: str, configuration: Obj) -> str:
        """Return what was logged until the scheduler was at work, or had stopped."""
        with self._ledger.home.log("kube-scheduler").open("a+", errors="replace") as log:
            self._launch(digest, configuration)
            parts: list[str] = []

            def is_decided() -> bool:
                has_stopped = self._ledger.has_stopped(digest)
                parts.append(log.read())
                return has_stopped or all(sign in "".join(parts) for sign in _SIGNS_OF_LIFE)

            if not poll(is_decided, _START_SECONDS, slowest=0.02):
                self._ledger.end(digest)
                raise ClusterError("The scheduler did not start.")
            return "".join(parts)

    def _end(self, digest: str) -> None:
        self._ledger.end(digest)
        names = self._running.pop(digest)
        # What it said of a waiting pod must not pass for the word of the next scheduler.
        erasure = {"status": {"conditions": [{"type": "PodScheduled", "$patch": "delete"}]}}
        with suppress(SchedlabError):
            for pod in self._api.items(paths.PODS, fieldSelector="spec.nodeName="):
                if scheduler_of(pod) in names and not gates_of(pod):
                    version = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}}
                    with suppress(Refused):
                        self._api.patch(f"{paths.of(pod)}/status", erasure | version, STRATEGIC)

    def _mark(self, holder: Obj, metadata: Obj) -> None:
        patch = {"metadata": metadata | {"uid": uid_of(holder)}}
        self._api.patch(paths.of(holder, profiles.CONFIG_MAPS), patch, STRATEGIC)
