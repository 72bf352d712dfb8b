"""Stops a controller that makes pods without end from exhausting the machine.

Two mistakes do that: a huge replica count, and a template that the kubelet rejects, since each
rejected pod is replaced at once. The limit is an admission policy that names the one controller.
A standing ResourceQuota would be simpler, but it makes ordinary requests fail now and then with a
conflict.
"""

import threading
import time
from contextlib import suppress

from schedlab.api import Api, paths
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import SchedlabError
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, controller_of, dig, phase_of, uid_of

MAX_PODS = 400
# Real workloads are larger, and people come to a copy to see how many more would fit.
MAX_PODS_IN_A_COPY = 5000
MAX_REJECTED = 20
PAUSE_SECONDS = 30
PAUSED = "schedlab has paused this controller"
_KEPT_REJECTED = 3
_POLICIES = KINDS["ValidatingAdmissionPolicy"].path
_BINDINGS = KINDS["ValidatingAdmissionPolicyBinding"].path
_REJECTED = f"the kubelet has rejected {MAX_REJECTED} of its pods. Explain one of those to see why"


def _owner(pod: Obj) -> str:
    return str(controller_of(pod).get("uid", ""))


class PodLimiter:
    """Its owner watches the pods, and calls `pod_changed`."""

    def __init__(self, api: Api, spec: ClusterSpec) -> None:
        self._api, self._most = api, MAX_PODS_IN_A_COPY if spec.is_copy else MAX_PODS
        # By their owner's uid, and then by their own.
        self._pods: dict[str, dict[str, Obj]] = {}
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._rejected: dict[str, set[str]] = {}
        self._paused_at: dict[str, float] = {}

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._changed.set()

    def pod_changed(self, change: str, pod: Obj) -> None:
        if not _owner(pod):
            return
        owned = self._pods.setdefault(_owner(pod), {})
        owned[uid_of(pod)] = pod
        if change == "DELETED":
            del owned[uid_of(pod)]
        if not owned:
            del self._pods[_owner(pod)]
        # On a NoExecute node the pod may be deleted before the kubelet has reported it.
        conditions = dig(pod, "status", "conditions", default=[])
        ejected = any(found.get("reason") == "DeletionByTaintManager" for found in conditions)
        never_ran = not dig(pod, "status", "podIP")
        if never_ran and (phase_of(pod) == "Failed" or ejected):
            self._rejected.setdefault(_owner(pod), set()).add(uid_of(pod))
        self._changed.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            if not self._changed.wait(timeout=1 if self._paused_at else PAUSE_SECONDS):
                # A runaway is never this quiet.
                self._rejected.clear()
            self._changed.clear()
            with suppress(SchedlabError):
                self._review()
            time.sleep(0.05)

    def _review(self) -> None:
        crowded = {owner for owner, pods in [*self._pods.items()] if len(pods) >= self._most}
        too_many = (
            f"it has reached {self._most} pods, which is all that this practice cluster allows"
        )
        failing = {owner for owner, pods in [*self._rejected.items()] if len(pods) >= MAX_REJECTED}
        for owner in (crowded | failing) - self._paused_at.keys():
            self._apply(owner, _REJECTED if owner in failing else too_many)
        for owner, since in list(self._paused_at.items()):
            if time.monotonic() - since > PAUSE_SECONDS:
                self._clear_rejected(owner)
                if owner not in crowded:
                    self._release(owner)

    def _apply(self, owner: str, why: str) -> None:
        name = f"schedlab-pod-limit-{owner}"
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["pods"],
        }
        owners = "object.metadata.?ownerReferences.orValue([])"
        validation = {
            "expression": f"!{owners}.exists(owner, owner.uid == '{owner}')",
            "message": f"{PAUSED}: {why}",
            "reason": "Forbidden",
        }
        policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        binding = {"policyName": name, "validationActions": ["Deny"]}
        self._paused_at[owner] = time.monotonic()
        self._api.post(_POLICIES, {"metadata": {"name": name}, "spec": policy})
        self._api.post(_BINDINGS, {"metadata": {"name": name}, "spec": binding})

    def _clear_rejected(self, owner: str) -> None:
        failed = [pod for pod in [*self._pods.get(owner, {}).values()] if phase_of(pod) == "Failed"]
        for pod in failed[:-_KEPT_REJECTED]:
            self._api.delete(paths.of(pod), {"gracePeriodSeconds": 0})

    def _release(self, owner: str) -> None:
        """Let the controller try again: the node may have been fixed since."""
        for collection in (_BINDINGS, _POLICIES):
            self._api.delete(f"{collection}/schedlab-pod-limit-{owner}")
        del self._paused_at[owner]
        self._rejected.pop(owner, None)
