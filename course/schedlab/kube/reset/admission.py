"""The API server admits objects against cached rules, so a deleted rule acts a moment longer."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex

from schedlab.api import Api, Refused, Unreachable, paths
from schedlab.errors import ClusterError
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj

POLICIES = KINDS["ValidatingAdmissionPolicy"].path
BINDINGS = KINDS["ValidatingAdmissionPolicyBinding"].path
_RELOAD_SECONDS = 30


def pod_obstacle(api: Api) -> str:
    """What would refuse or alter a plain pod in the default namespace, or nothing."""
    spec = {"containers": [{"name": "probe", "image": PAUSE_IMAGE}]}
    pod = {"metadata": {"generateName": "probe-"}, "spec": spec}
    try:
        admitted = api.post(paths.within(paths.PODS, "default"), pod, dryRun="All")["spec"]
    except Unreachable:
        raise
    except (Refused, ClusterError) as error:
        return str(error)
    if admitted.get("priorityClassName") or admitted["containers"][0].get("resources"):
        return "new pods still get a default priority or resources"
    return ""


def await_policies(api: Api) -> None:
    """Return once the policies that have been deleted no longer act.

    The server reloads them once a second. When a new one acts, the older deletions have too.
    """
    name = f"schedlab-probe-{token_hex(4)}"

    def is_refused() -> bool:
        try:
            api.post(paths.NAMESPACES, {"metadata": {"name": name}}, dryRun="All")
        except Refused as error:
            return f"{name}-refused" in str(error)
        return False

    with _policy_against_namespace(api, name):
        if not poll(is_refused, _RELOAD_SECONDS):
            raise ClusterError("The API server does not reload its admission policies.")


@contextmanager
def _policy_against_namespace(api: Api, name: str) -> Iterator[None]:
    rule: Obj = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    rule |= {"resources": ["namespaces"], "resourceNames": [name]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": f"{name}-refused"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    try:
        api.post(POLICIES, {"metadata": {"name": name}, "spec": policy})
        api.post(BINDINGS, {"metadata": {"name": name}, "spec": binding})
        yield
    finally:
        for collection in (BINDINGS, POLICIES):
            api.delete(f"{collection}/{name}")
