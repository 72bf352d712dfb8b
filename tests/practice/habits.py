"""Ways in which students work through an exercise, and what each should come to."""

from dataclasses import dataclass

from tests.contract.test_reset import NO_PODS

SPRAY = 'cluster.taint("node01", "spray=mortein:NoSchedule")'
KUBECTL_SPRAY = "!kubectl taint nodes node01 spray=mortein:NoSchedule"
WRONG_NODE = SPRAY.replace("node01", "node02")
EVICT = 'cluster.taint(["node02", "node03"], "spray=mortein:NoExecute")'
REHEARSE = 'cluster.run("bee")\nplan = schedlab.rehearse.drain(WORKERS)'
SETUP = 'lab.setup("{id}")'
NAMESPACE = "!kubectl config set-context --current --namespace={}"
WEB = """%%apply
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: c, image: nginx}]
      nodeSelector: {kubernetes.io/hostname: node01}
"""
PIN_WEB = """pin = {"spec": {"nodeSelector": {"kubernetes.io/hostname": "node01"}}}
cluster.apps.patch_namespaced_deployment("web", "default", {"spec": {"template": pin}})"""
BOTH_DENIED = "%%apply" + NO_PODS.replace("[pods]", "[pods, configmaps]")
AWAIT_DENIAL = """
from schedlab.kube.reset.admission import pod_obstacle
from schedlab.polling import poll
assert poll(lambda: pod_obstacle(cluster.connection.api), 30)
"""
AWAIT_DEPARTURES = """
from schedlab.polling import poll
assert poll(lambda: not cluster.core.list_namespaced_pod(
    "default", field_selector="spec.nodeName=node02").items, 60)
"""

EXERCISES = """
from schedlab_grader import Lab

class Spray:
    def scene(self, cluster):
        cluster.label("node03", "scene=set")

    def check(self, expect):
        expect.nodes("node01").tainted("spray=mortein:NoSchedule")
        expect.nodes(["node02", "node03"]).unchanged()

class Web:
    def check(self, expect):
        expect.deployment("web").running(on="node01")

class SlowRollout(Web):
    def scene(self, cluster):
        cluster.run("web", replicas=1, node_selector={"kubernetes.io/hostname": "node02"})
        cluster.apps.patch_namespaced_deployment("web", "default", {"spec": {"minReadySeconds": 2}})

class SlowEviction:
    def scene(self, cluster):
        for name, node, seconds in (("ant", "node02", 2), ("elk", "node03", 3600)):
            timed = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
            cluster.run(name, tolerations=[timed], node_selector={"kubernetes.io/hostname": node})

    def check(self, expect):
        expect.nodes("node02").tainted("spray=mortein:NoExecute")

class PinnedWeb:
    def check(self, expect):
        expect.deployment("web").fits_only("node01")

class Side:
    def check(self, expect):
        expect.pod("bee", namespace="kube-public").running()

class Bee:
    def check(self, expect):
        expect.pod("bee").running()

class Predict:
    def trial(self, cluster):
        cluster.run("ant")

    def check(self, expect):
        expect.answer("placed", "nodeName" in expect.pod("ant").spec)

lab = Lab()
"""


@dataclass(frozen=True)
class Habit:
    """`runs` are pairs of a cell and its code at the time, between the set-up and the check.

    The cells lie in the order above, a, b, c, then the check, then below. None deletes a cell.
    """

    runs: list[tuple[str, str | None]]
    live: int | None = 1
    marked: int = 1
    # What the live check must say. With nothing here, it must not warn at all.
    says: str = ""
    exercise: str = "Spray"
    is_saved: bool = True


EARLIER = "Before you edited it, a cell left"
HABITS = {
    "rerun": Habit([("a", SPRAY), ("a", SPRAY)]),
    "comment-above-apply": Habit([("a", f"# HERE\n\n{WEB}")], exercise="Web"),
    "only-looked": Habit([("a", "print(cluster.nodes())")], live=0, marked=0, says="Unanswered"),
    "refused": Habit([("a", SPRAY.replace("NoS", "Nos"))], live=0, marked=0, says="Not right"),
    "commented-and-added-to": Habit([("a", SPRAY), ("a", f"# Mine\n{SPRAY}\ncluster.nodes()")]),
    "reworded": Habit(
        [("a", SPRAY), ("a", f"{KUBECTL_SPRAY} --overwrite")], says=f"{EARLIER} the taint"
    ),
    "reworded-after-a-set-up": Habit([("a", SPRAY), ("setup", SETUP), ("a", KUBECTL_SPRAY)]),
    "variable-changed": Habit(
        [
            ("above", 'chosen = "node02"'),
            ("a", SPRAY.replace('"node01"', "chosen")),
            ("above", 'chosen = "node01"'),
            ("a", SPRAY.replace('"node01"', "chosen")),
        ],
        live=0,
        says="An earlier run of a cell left the taint spray=mortein:NoSchedule on node02.",
    ),
    "patch-outlasts-an-apply": Habit(
        [
            ("a", WEB.replace("      nodeSelector: {kubernetes.io/hostname: node01}\n", "")),
            ("b", PIN_WEB),
            ("b", "pass"),
            ("a", WEB.replace("      nodeSelector: {kubernetes.io/hostname: node01}\n", "")),
        ],
        marked=0,
        says="a cell changed the Deployment web.",
        exercise="PinnedWeb",
    ),
    "any-kind-left-behind": Habit(
        [("a", f"!kubectl create serviceaccount odd\n{SPRAY}"), ("a", SPRAY)],
        says=f"{EARLIER} the taint spray=mortein:NoSchedule on node01, the ServiceAccount odd.",
    ),
    "one-answer-corrected": Habit(
        [("a", "lab.answer(placed=True, why=1)"), ("a", "lab.answer(placed=True, why=2)")],
        exercise="Predict",
    ),
    "apply-corrected": Habit(
        [("a", WEB.replace("node01", "node02") + "      restartPolicy: Always\n"), ("a", WEB)],
        exercise="Web",
    ),
    "set-up-alone": Habit([("a", WRONG_NODE), ("b", SETUP), ("c", SPRAY)]),
    "set-up-in-the-answer": Habit([("a", f"{WRONG_NODE}\n{SETUP}\n{SPRAY}")]),
    "set-up-in-a-loop": Habit(
        [("a", f"for node in reversed(WORKERS):\n  {SETUP}\n  {SPRAY}".replace('"node01"', "node"))]
    ),
    "set-up-last": Habit([("a", SPRAY), ("b", SETUP)], live=0, marked=0),
    "set-up-too-often": Habit(
        [("a", f"for _ in range(11): {SETUP}\n{SPRAY}")], marked=0, says="at most 10 times"
    ),
    "set-up-of-another": Habit([("a", f'lab.setup("rerun")\n{SPRAY}')], live=None, marked=0),
    "reset": Habit([("a", f"cluster.reset()\n{SPRAY}")], 0, 0, says="also removed the scene"),
    "reset-of-nothing": Habit([("a", 'cluster.reset()\ncluster.run("bee")')], exercise="Bee"),
    "check-in-the-answer": Habit(
        [("a", 'lab.answer(placed=0)\nlab.check("{id}")\nlab.answer(placed=bool(cluster.pods()))')],
        exercise="Predict",
    ),
    "namespace-chosen": Habit(
        [("a", NAMESPACE.format("kube-public")), ("b", "!kubectl run bee --image=nginx")],
        exercise="Side",
    ),
    "namespace-ends-at-the-next-set-up": Habit(
        [("a", "!kubectl run bee --image=nginx")], exercise="Bee"
    ),
    "namespace-ends-at-an-own-set-up": Habit(
        [("a", f"{NAMESPACE.format('kube-public')}\n{SETUP}\n!kubectl run bee --image=nginx")],
        exercise="Bee",
    ),
    "prediction-made-true": Habit(
        [("a", "!kubectl create quota q --hard=pods=0\nlab.answer(placed=False)")],
        live=0,
        marked=0,
        exercise="Predict",
    ),
    "prediction-beside-a-policy": Habit(
        [("a", "lab.answer(placed=True)"), ("b", BOTH_DENIED), ("c", AWAIT_DENIAL)],
        exercise="Predict",
    ),
    "prediction-commented-out": Habit(
        [("a", "lab.answer(placed=True)"), ("a", "# lab.answer(placed=True)\ncluster.pods()")],
        marked=0,
        says=f"{EARLIER} the answer for placed.",
        exercise="Predict",
    ),
    "step-edited-away": Habit(
        [("a", SPRAY), ("a", "cluster.nodes('scene')")],
        marked=0,
        says=f"{EARLIER} the taint spray=mortein:NoSchedule on node01.",
    ),
    "mistake-left-behind": Habit(
        [("a", WRONG_NODE), ("a", SPRAY)],
        live=0,
        says=f"{EARLIER} the taint spray=mortein:NoSchedule on node02. That may be why",
    ),
    "mistake-in-the-same-words": Habit(
        [
            ("a", SPRAY.replace('"node01"', '["node01", "node02"]')),
            ("a", f"{SPRAY}\nprint('node02')"),
        ],
        live=0,
        says=f"{EARLIER} the taint spray=mortein:NoSchedule on node01, the taint",
    ),
    "apply-still-wrong": Habit(
        [("a", WEB.replace("node01", "node02")), ("a", WEB.replace("node01", "node03"))],
        live=0,
        marked=0,
        exercise="Web",
    ),
    "cell-deleted": Habit(
        [("b", SPRAY), ("b", None), ("a", "cluster.nodes('scene')")],
        marked=0,
        says="A cell that you have deleted left the taint",
        is_saved=False,
    ),
    "cell-below": Habit([("below", SPRAY)], marked=0, says="not between this exercise's set-up"),
    "rollout-ends-in-a-later-cell": Habit(
        [("a", PIN_WEB), ("below", AWAIT_DEPARTURES)], exercise="SlowRollout"
    ),
    "eviction-comes-in-a-later-cell": Habit(
        [("a", EVICT), ("below", AWAIT_DEPARTURES)], exercise="SlowEviction"
    ),
    "pod-deleted-before-its-eviction": Habit(
        [("a", EVICT), ("below", 'cluster.delete("elk")')],
        says="set-up and check removed the Pod elk",
        exercise="SlowEviction",
    ),
    "rehearsal-read": Habit([("a", REHEARSE), ("b", "print(plan.blockers)"), ("c", SPRAY)]),
    "rehearsal-acted-on": Habit(
        [("a", REHEARSE), ("b", "found = plan.blockers"), ("c", f"if found: {SPRAY}")],
        marked=0,
        says="Marking skips rehearsals",
    ),
    "name-deleted": Habit(
        [
            ("above", 'target = "node01"'),
            ("a", SPRAY.replace('"node01"', "target")),
            ("above", "pass"),
        ],
        marked=0,
        says="uses target, which no cell above it defines",
    ),
    "out-of-order": Habit(
        [("b", SETUP), ("a", SPRAY)], marked=0, says="in another order than they have"
    ),
    "cell-skipped": Habit(
        [("b", WRONG_NODE), ("setup", SETUP), ("a", SPRAY)], marked=0, says="has not run since"
    ),
}
