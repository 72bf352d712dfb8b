"""Does what a workload's fix says, as its reader would."""

import re
import shlex

import yaml

from schedlab.rules.objects import template_pod
from schedlab.rules.workloads import with_template_spec
from tests.commands import kubectl
from tests.explain.builders import with_fix


def commands_in(fix, prefix):
    return [shlex.split(line) for line in re.findall(f"^# {prefix}: kubectl (.*)", fix, re.M)]


def edited(workload, fix):
    spec = (yaml.safe_load(fix) or {}).get("spec", {})
    if "strategy" in spec:
        old = workload["spec"].get("strategy", {}).get("rollingUpdate", {})
        rolling = spec["strategy"]["rollingUpdate"]
        strategy = {"rollingUpdate": old | rolling} if rolling else {"type": "Recreate"}
        workload = workload | {"spec": workload["spec"] | {"strategy": strategy}}
    changes = spec.get("jobTemplate", {}).get("spec", spec).get("template")
    if not changes:
        return workload
    pod = with_fix(template_pod(workload), yaml.safe_dump(changes))
    return with_template_spec(workload, pod["spec"])


def apply_fix(cluster, workload, fix):
    """Returns the workload's manifest as it is afterwards."""
    for command in commands_in(fix, "Run"):
        kubectl(cluster, *command)
    fixed = edited(workload, fix)
    cluster.apply(fixed)
    for command in commands_in(fix, "Then run"):
        kubectl(cluster, *command)
    return fixed
