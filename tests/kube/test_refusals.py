"""Each case is refused by the real API server, so a change in its wording shows here."""

import pytest
import yaml

from schedlab.errors import InputError

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: bee
spec:
  containers:
  - name: bee
    image: nginx
"""
TOLERANT = f"""{POD}\
  tolerations:
  - key: spray
    operator: Equal
    value: mortein
    effect: NoSchedule
"""
CHOOSY = f"""{POD}\
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: size
            operator: In
            values: [large]
"""
SHY = f"""{POD}\
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: zone
        labelSelector:
          matchExpressions:
          - key: app
            operator: In
            values: [web]
"""
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - {name: web, image: nginx}
"""


def in_metadata(lines):
    return POD.replace("spec:", f"{lines}\nspec:")


CASES = {
    "misspelt field": (TOLERANT.replace("tolerations", "tolerationz"), 9, 'mean "tolerations"?'),
    "misspelt in a list": (TOLERANT.replace("effect", "efect"), 13, 'mean "effect"?'),
    "python spelling": (POD + "  node_selector: {a: b}", 9, 'mean "nodeSelector"?'),
    "cut short": (CHOOSY.replace("DuringSchedulingIgnoredDuringExecution", ""), 11, '"requiredD'),
    "belongs below": (POD.replace("    image", "  image"), 8, "under spec.containers[0]"),
    "belongs above": (POD + "    restartPolicy: Never\n    hostNetwork: true", 10, "under spec:"),
    "belongs beside": (POD + "  labels: {a: b}", 9, "under metadata"),
    "a level left out": (
        POD + "  affinity:\n    nodeAffinity:\n      nodeSelectorTerms: []",
        11,
        "under spec.affinity.nodeAffinity.required",
    ),
    "not a list": (TOLERANT.replace("- key", "  key"), 9, "tolerations must be a list"),
    "a list": (POD + "  nodeSelector:\n  - size: large", 9, "not a list"),
    "kubectl's syntax": (POD + "  nodeSelector: size=large", 9, '"key: value"'),
    "quoted number": (DEPLOYMENT.replace("0", '"0"'), 6, "without quotes: 0"),
    "unquoted number": (POD + "    args: [sleep, 60]", 9, 'in quotes: "60"'),
    "quantity": (POD + "    resources:\n      requests:\n        memory: 1GB", 11, "128Mi"),
    "misspelt effect": (TOLERANT.replace("NoSchedule", "NoSchedul"), 13, 'mean "NoSchedule"?'),
    "misspelt operator": (TOLERANT.replace("Equal", "Equals"), 11, 'mean "Equal"?'),
    "unlike any effect": (TOLERANT.replace("NoSchedule", "x"), 13, "PreferNoSchedule"),
    "seconds": (TOLERANT + "    tolerationSeconds: 5", 14, "only with the effect NoExecute"),
    "Exists with a value": (TOLERANT.replace("Equal", "Exists"), 12, "takes no value"),
    "toleration value": (TOLERANT.replace("mortein", "a:b"), 12, '"a:b" is not a valid value'),
    "toleration key": (TOLERANT.replace("spray", "a=b"), 10, '"a=b" is not a valid key'),
    "no key": (POD + "  tolerations:\n  - value: mortein", 10, "has no key"),
    "node operator": (CHOOSY.replace(": In", ": in"), 15, 'mean "In"?'),
    "label operator": (SHY.replace(": In", ": Notin"), 16, 'mean "NotIn"?'),
    "no values": (CHOOSY.replace("[large]", "[]"), 16, "need values"),
    "needless values": (CHOOSY.replace(": In", ": Exists"), 16, "take no values"),
    "no topology key": (SHY.replace("zone", '""'), 12, "topologyKey is missing"),
    "no image": (POD.replace("    image: nginx\n", ""), 7, "image is missing"),
    "name": (POD.replace("bee", "My_Bee", 1), 4, "lower-case letters"),
    "label": (in_metadata("  labels:\n    a: b\n    c: d e"), 7, '"d e" is not a valid value'),
    "selector": (DEPLOYMENT.replace(" labels: {app: web", " labels: {app: x"), 11, "do not match"),
    "priority class": (POD + "  priorityClassName: gold", 9, "Apply the PriorityClass first"),
    "misspelt class": (POD + "  priorityClassName: system-node-critcal", 9, '-critical"?'),
    "namespace": (in_metadata("  namespace: defualt"), 5, 'mean "default"?'),
    "the server's words": (DEPLOYMENT.replace("0", "-1"), 6, "greater than or equal to 0"),
}


def refused(cluster, manifest):
    with pytest.raises(InputError) as raised:
        cluster.apply(manifest)
    return str(raised.value)


@pytest.mark.parametrize("case", CASES)
def test_a_refusal_is_one_line_with_its_place_and_fix(case, cluster):
    manifest, line, fix = CASES[case]
    heading, problem = refused(cluster, manifest).splitlines()
    assert heading.startswith("Kubernetes refused ")
    assert problem.startswith(f"  Line {line}: ") and fix in problem


def test_every_unknown_field_and_wrong_type_at_once(cluster):
    said = refused(cluster, TOLERANT.replace("image", "imag") + "    tolerationSeconds: 5s")
    assert "Line 8: " in said and "Line 14: " in said


def test_a_dict_gets_a_path_in_place_of_a_line(cluster):
    said = refused(cluster, yaml.safe_load(TOLERANT.replace("NoSchedule", "noschedule")))
    assert "At spec.tolerations[0].effect: " in said and 'mean "NoSchedule"?' in said


def test_two_bad_labels_get_a_line_each(cluster):
    said = refused(cluster, in_metadata("  labels:\n    a: b c\n    d: e f"))
    assert 'Line 6: "b c"' in said and 'Line 7: "e f"' in said


def test_a_field_that_cannot_change(cluster):
    cluster.apply(DEPLOYMENT)
    said = refused(cluster, DEPLOYMENT.replace("app: web", "app: other"))
    assert "Line 7: It already exists, and spec.selector cannot be changed. Delete it" in said
