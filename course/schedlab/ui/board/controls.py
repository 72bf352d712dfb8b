"""The ipywidgets controls: a row of verbs, and for each a form that makes a step."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import ipywidgets as widgets

from schedlab.errors import InputError
from schedlab.rules.layout import CONTROL_PLANE, SYSTEM_NAMESPACES
from schedlab.rules.objects import Obj, name_of, namespace_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import AUTOMATIC_PREFIX, EFFECTS, format_taint, taints_of
from schedlab.ui.board import node_steps, pod_steps
from schedlab.ui.board.node_choice import NodeChoice
from schedlab.ui.board.step import Step, tick_name
from schedlab.wording import listed_nodes, natural

_MOST_REPLICAS = 500


class Form(NamedTuple):
    about: str
    fields: list[Any]
    step: Callable[[], Step]
    has_nodes: bool = True
    destroys: bool = False


def styled(widget: Any, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget


def _text(description: str, value: str = "", example: str = "", size: str = "medium") -> Any:
    # Updates sent key by key can be overtaken by the click that follows them.
    field = widgets.Text(
        value, description=description, placeholder=example, continuous_update=False
    )
    return styled(field, f"slb-{size}")


def _tick(description: str) -> Any:
    return widgets.Checkbox(description=description, indent=False)


def _replicas() -> Any:
    field = widgets.BoundedIntText(3, min=0, max=_MOST_REPLICAS, description="Replicas")
    return styled(field, "slb-short")


def _seconds(field: Any) -> int | None:
    text = field.value.strip()
    if text and not (text.isdecimal() and len(text) < 10):
        raise InputError(f'Seconds are a whole number, such as 30, not "{text}".')
    return int(text) if text else None


def _references(kind: str, objects: list[Obj]) -> list[str]:
    return sorted(
        pod_steps.reference(kind, name_of(obj), namespace_of(obj))
        for obj in objects
        if namespace_of(obj) not in SYSTEM_NAMESPACES
    )


class Controls:
    """The forms. They call `on_edit` when a field changes, and `on_submit` for the button."""

    def __init__(self, on_edit: Callable[[], None], on_submit: Callable[[], None]) -> None:
        self._on_edit = on_edit
        self._follower: threading.Thread | None = None
        self._node_taints: dict[str, list[str]] = {}
        self.stranded: set[str] = set()
        self.choice = NodeChoice()
        self._taints = widgets.Dropdown(description="Taint")
        self._scalable = widgets.Dropdown(description="Name")
        # Typed, not picked by position: the list of pods may change under the pointer.
        self._doomed = widgets.Combobox(
            description="Name", placeholder="bee, or deployment/web", continuous_update=False
        )
        self._forms = self._node_forms() | self._pod_forms()

        self._verbs = styled(widgets.ToggleButtons(options=list(self._forms)), "slb-verbs")
        self._node_row = styled(widgets.HBox(self.choice.fields), "slb-nodes")
        self._button = styled(widgets.Button(), "slb-go")
        self._button.on_click(lambda button: on_submit())
        self._fields = [field for form in self._forms.values() for field in form.fields]
        for field in [self._verbs, *self.choice.fields, *self._fields]:
            field.observe(self._edited, "value")
        row = styled(widgets.HBox([self._node_row, *self._fields, self._button]), "slb-form")
        self.widget = styled(widgets.VBox([self._verbs, row]), "slb-controls")
        self._arrange()

    @property
    def form(self) -> Form:
        return self._forms[self._verbs.value]

    def follow(self, snapshot: Snapshot) -> None:
        """Update the forms' choices to what the cluster holds now."""
        self._node_taints = {
            name_of(node): [format_taint(taint) for taint in taints_of(node)]
            for node in snapshot.nodes
        }
        # The workers' taints come first: the control plane's own taint is seldom the one to remove.
        names = sorted(self._node_taints, key=lambda name: (name == CONTROL_PLANE, natural(name)))
        taints = [taint for name in names for taint in self._node_taints[name]]
        removable = [t for t in dict.fromkeys(taints) if not t.startswith(AUTOMATIC_PREFIX)]
        scalable = _references("deployment", snapshot.deployments)
        scalable += _references("statefulset", snapshot.statefulsets)
        was_stranded, self.stranded = self.stranded, pod_steps.stranded_pods(snapshot)
        self._follower = threading.current_thread()
        try:
            is_resized = self.choice.offer(names)
            self._offer(self._taints, removable)
            self._offer(self._scalable, scalable)
            self._doomed.options = (*scalable, *_references("pod", snapshot.pods)[:50])
        finally:
            self._follower = None
        if is_resized or self.stranded - was_stranded:
            self._on_edit()

    def _offer(self, dropdown: Any, options: list[str]) -> None:
        if tuple(options) != dropdown.options:
            # A choice on show stays. A hidden one was not the student's.
            chosen = dropdown.value if dropdown in self.form.fields else None
            with dropdown.hold_sync():
                dropdown.options = tuple(options)
                dropdown.value = chosen if chosen in options else next(iter(options), None)

    def _edited(self, change: object) -> None:
        if threading.current_thread() is not self._follower:
            self._arrange()
            self._on_edit()

    def _arrange(self) -> None:
        shown = [*self.form.fields, *([self._node_row] if self.form.has_nodes else [])]
        for field in [self._node_row, *self._fields]:
            field.layout.display = None if field in shown else "none"
        self._new_replicas.disabled = self._new_kind.value == "Pod"
        self._button.description = self._verbs.value
        self._button.button_style = "danger" if self.form.destroys else "primary"

    def _node_forms(self) -> dict[str, Form]:
        taint = _text("Taint", "team=blue", "key=value")
        effect = widgets.Dropdown(options=EFFECTS, description="Effect")
        labels = _text("Labels", "disk=ssd", "key=value, or key-", "long")
        return {
            "Taint": Form(
                "A taint keeps away the pods that do not tolerate it.",
                [taint, effect],
                lambda: node_steps.taint(self.choice.nodes, taint.value, effect.value),
            ),
            "Untaint": Form(
                "Remove a taint. The × on a taint does this for one node.",
                [self._taints],
                self._untaint,
            ),
            "Label": Form(
                "Pods choose nodes by their labels. key=value sets one, and key- removes it.",
                [labels],
                lambda: node_steps.label(self.choice.nodes, labels.value),
            ),
            "Cordon": Form(
                "A cordoned node takes no new pods. Those that it has stay.",
                [],
                lambda: node_steps.cordon(self.choice.nodes),
            ),
            "Uncordon": Form(
                "The node takes new pods again. Nothing moves back.",
                [],
                lambda: node_steps.uncordon(self.choice.nodes),
            ),
            "Drain": self._drain_form(),
        }

    def _untaint(self) -> Step:
        if not (taint := self._taints.value):
            raise InputError("No node has a taint to remove.")
        having = [name for name, taints in self._node_taints.items() if taint in taints]
        if not (nodes := [name for name in self.choice.nodes if name in having]):
            raise InputError(f"Choose a node that has this taint: {listed_nodes(having, '')}.")
        return node_steps.untaint(nodes, taint)

    def _drain_form(self) -> Form:
        ticks = {name: _tick(tick_name(name)) for name in node_steps.DRAIN_FLAGS}
        grace = _text("Grace period", example="30", size="short")
        selector = _text("Pod selector", example="app=web")
        return Form(
            "A drain cordons the node, then evicts its pods. One refused pod stops it all.",
            [*ticks.values(), grace, selector],
            lambda: node_steps.drain(
                self.choice.nodes,
                **{name: tick.value for name, tick in ticks.items()},
                grace_period=_seconds(grace),
                pod_selector=selector.value.strip(),
            ),
        )

    def _pod_forms(self) -> dict[str, Form]:
        replicas, force = _replicas(), _tick("force")

        def scale() -> Step:
            if not self._scalable.value:
                raise InputError("There is no Deployment to scale. Create one first.")
            return pod_steps.scale(self._scalable.value, replicas.value)

        return {
            "Create": self._create_form(),
            "Scale": Form(
                "A Deployment or StatefulSet makes or removes pods until it has this many.",
                [self._scalable, replicas],
                scale,
                has_nodes=False,
            ),
            "Delete": Form(
                "A Deployment replaces a deleted pod. Nothing replaces a bare one.",
                [styled(self._doomed, "slb-long"), force],
                lambda: pod_steps.delete(
                    self._doomed.value, force=force.value, stranded=self.stranded
                ),
                has_nodes=False,
                destroys=True,
            ),
            "Reset": Form(
                "This removes all your pods, taints, labels and cordons. "
                "To go back to an exercise, run its set-up cell again.",
                [],
                pod_steps.reset,
                has_nodes=False,
                destroys=True,
            ),
        }

    def _create_form(self) -> Form:
        self._new_kind = widgets.Dropdown(options=["Pod", "Deployment"], description="Kind")
        self._new_replicas = styled(_replicas(), "slb-optional")
        name = _text("Name", "web", size="narrow")
        name.tooltip = "For another namespace, write: web -n NAMESPACE"
        tolerations = _text("Tolerates", example="key=value:Effect", size="long")
        seconds = _text("Seconds", example="∞", size="short")
        seconds.tooltip = "tolerationSeconds: how long it may stay under a NoExecute taint"
        selector = _text("Node selector", example="key=value", size="narrow")
        return Form(
            "Write a toleration as the taint that it tolerates. Put spaces between several.",
            [self._new_kind, name, self._new_replicas, tolerations, seconds, selector],
            lambda: pod_steps.create(
                name.value.strip(),
                replicas=None if self._new_kind.value == "Pod" else self._new_replicas.value,
                tolerations=tolerations.value,
                seconds=_seconds(seconds),
                selector=selector.value,
                stranded=self.stranded,
            ),
            has_nodes=False,
        )
