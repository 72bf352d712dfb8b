"""Schedulers of one's own: the ConfigMaps that hold them, and what their profiles change."""

import hashlib
import re
from base64 import b64decode

from schedlab.decoding import decode
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, annotations_of, dig, is_terminating, uid_of
from schedlab.rules.selectors import REQUIRED

KIND, API_VERSION = "KubeSchedulerConfiguration", "kubescheduler.config.k8s.io/v1"
CONFIG_MAPS = KINDS["ConfigMap"].path
# The supervisor answers in two annotations: what became of the configuration, and of which.
STATUS, ANSWERS = "schedlab/scheduler", "schedlab/scheduler-answers"
SERVING = "Serving "
# This holds a deleted ConfigMap until its scheduler has stopped.
FINALIZER = "schedlab/scheduler"
_MARK = re.compile(rf"kind\W? *: *\W?{KIND}|kubescheduler\.config\.k8s\.io/")


def configuration_in(config_map: Obj) -> str:
    """Return the text of the configuration that the ConfigMap holds under any key, or ""."""
    texts = list(dig(config_map, "data", default={}).values())
    texts += [
        decode(b64decode(one)).text for one in dig(config_map, "binaryData", default={}).values()
    ]
    return "\n---\n".join(filter(_MARK.search, texts))


def digest_of(config_map: Obj) -> str:
    text = uid_of(config_map) + configuration_in(config_map)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def answer_to(config_map: Obj) -> str:
    """Return the status, or "" while a scheduler is being started or stopped."""
    said = annotations_of(config_map)
    is_current = said.get(ANSWERS) == digest_of(config_map) and not is_terminating(config_map)
    return said.get(STATUS, "") if is_current else ""


def is_held(config_map: Obj) -> bool:
    return FINALIZER in dig(config_map, "metadata", "finalizers", default=[])


def is_unanswered(holder: Obj) -> bool:
    """Whether a scheduler has yet to start or to stop. Another finalizer may hold it for ever."""
    return is_held(holder) if is_terminating(holder) else not answer_to(holder)


def is_served(config_map: Obj) -> bool:
    return answer_to(config_map).startswith(SERVING)


def uses(profile: Obj, point: str, plugin: str) -> bool:
    """Whether one of the default plugins runs at an extension point, such as `filter`."""
    for where in (point, "multiPoint"):
        enabled, disabled = (
            {one.get("name") for one in dig(profile, "plugins", where, side, default=[])}
            for side in ("enabled", "disabled")
        )
        if plugin in enabled or disabled & {plugin, "*"}:
            return plugin in enabled
    return True


def arguments(profile: Obj, plugin: str) -> Obj:
    given = {one.get("name"): one.get("args") for one in profile.get("pluginConfig") or []}
    return given.get(plugin) or {}


def added_terms(profile: Obj) -> list[Obj]:
    """Return the node affinity that the profile requires of each pod. One term must hold."""
    added = dig(arguments(profile, "NodeAffinity"), "addedAffinity", REQUIRED, "nodeSelectorTerms")
    return added or []
