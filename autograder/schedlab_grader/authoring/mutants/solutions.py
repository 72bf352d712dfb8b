"""The mutants of a solution: its outcome, each time with one mistake in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from schedlab.rules.kinds import kind_of
from schedlab.rules.objects import Obj, dig
from schedlab_grader.authoring.mutants.alterations import OTHER, short, with_value
from schedlab_grader.authoring.mutants.objects import altered_manifests
from schedlab_grader.exercises.intent import Intent, Key, Setting

_OTHER_EFFECT = {
    "NoSchedule": "PreferNoSchedule",
    "NoExecute": "NoSchedule",
    "PreferNoSchedule": "NoSchedule",
}


@dataclass(frozen=True)
class Mutant:
    name: str
    state: Intent
    # Whether the mistake is made once the solution has taken effect, and not as part of it.
    comes_after: bool = False


def mutants_of(scene: Intent, solved: Intent, workers: Sequence[str]) -> list[Mutant]:
    found = list(_answers(solved))
    if replace(solved, answers=scene.answers) != scene or not solved.answers:
        found += [
            *_objects(scene, solved, workers),
            *_steps_left_out(scene, solved),
            *_settings(scene, solved),
            *_bystanders(scene, solved),
        ]
    return list({mutant.name: mutant for mutant in found}.values())


def _other_answer(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, list):
        return value[:-1] if value else [OTHER]
    return OTHER


def _answers(solved: Intent) -> Iterator[Mutant]:
    for key, value in solved.answers.items():
        answers = {**solved.answers, key: _other_answer(value)}
        yield Mutant(f"answer {key}: changed", replace(solved, answers=answers))


def _objects(scene: Intent, solved: Intent, workers: Sequence[str]) -> Iterator[Mutant]:
    for key, obj in sorted(solved.objects.items()):
        if obj == scene.objects.get(key):
            continue
        for name, altered in altered_manifests(obj, workers):
            yield Mutant(f"{key.reference}: {name}", _with(solved, key, altered))
        if key not in scene.objects and "namespace" in obj["metadata"]:
            moved = obj | {"metadata": obj["metadata"] | {"namespace": OTHER}}
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": OTHER}}
            objects = _without(solved, key).objects
            objects = {**objects, **{Key.of(one): one for one in (namespace, moved)}}
            yield Mutant(f"{key.reference}: in another namespace", replace(solved, objects=objects))


def _steps_left_out(scene: Intent, solved: Intent) -> Iterator[Mutant]:
    """Undo each change to an object that acts only through pods, and each lifted gate."""
    for key, obj in sorted({**scene.objects, **solved.objects}.items()):
        had, has = scene.objects.get(key), solved.objects.get(key)
        if not kind_of(obj).pod_spec and had != has:
            if had is None:
                yield Mutant(f"{key.reference}: left out", _without(solved, key))
            else:
                yield Mutant(f"{key.reference}: left as it was", _with(solved, key, had))
        if has is not None:
            for gate in _gates(had):
                if gate not in _gates(has):
                    gated = with_value(has, ["spec", "schedulingGates"], [*_gates(has), gate])
                    name = f"{key.reference}: gate {short(gate['name'])}, kept"
                    yield Mutant(name, _with(solved, key, gated))


def _gates(pod: Obj | None) -> list[Obj]:
    return list(dig(pod, "spec", "schedulingGates", default=[]))


def _with(state: Intent, key: Key, obj: Obj) -> Intent:
    return replace(state, objects={**state.objects, key: obj})


def _without(state: Intent, key: Key) -> Intent:
    return replace(state, objects={k: obj for k, obj in state.objects.items() if k != key})


def _words(setting: Setting) -> str:
    return f"{setting.kind} {setting.text}".strip()


def _toggled(state: Intent, *settings: Setting) -> Intent:
    return replace(state, settings=state.settings ^ set(settings))


def _settings(scene: Intent, solved: Intent) -> Iterator[Mutant]:
    nodes = sorted({setting.node for setting in scene.settings})
    added, removed = solved.settings - scene.settings, scene.settings - solved.settings
    for setting in sorted(removed):
        if not any(_replaces(other, setting) for other in added):
            yield Mutant(f"{setting.node}: {_words(setting)} kept", _toggled(solved, setting))
    for setting in sorted(added):
        yield Mutant(f"{setting.node}: {_words(setting)} left out", _toggled(solved, setting))
    # One node stands for all that got the same.
    for setting in {(one.kind, one.text): one for one in sorted(added)}.values():
        for name, text in _other_texts(setting):
            state = _toggled(solved, setting, setting._replace(text=text))
            yield Mutant(f"{setting.node}: {_words(setting)}, {name}", state)
        lacking = [n for n in nodes if setting._replace(node=n) not in solved.settings]
        if lacking and setting.kind != "silence":
            also = setting._replace(node=lacking[-1])
            yield Mutant(
                f"{also.node}: {_words(setting)} too", _toggled(solved, also), comes_after=True
            )
    touched = sorted({setting.node for setting in added | removed})
    untouched = [node for node in nodes if node not in touched]
    for node in (*touched[-1:], *untouched[-1:]):
        stray = Setting(node, "label", f"{OTHER}=yes")
        yield Mutant(f"{node}: a stray label", _toggled(solved, stray), comes_after=True)
    for node in touched[-1:]:
        stray = Setting(node, "taint", f"{OTHER}=yes:PreferNoSchedule")
        yield Mutant(f"{node}: a stray taint", _toggled(solved, stray), comes_after=True)


def _replaces(new: Setting, old: Setting) -> bool:
    """Whether both set the same label, so that the old one cannot be kept beside the new."""
    is_same_key = new.text.partition("=")[0] == old.text.partition("=")[0]
    return new.kind == old.kind == "label" and new.node == old.node and is_same_key


def _other_texts(setting: Setting) -> Iterator[tuple[str, str]]:
    if setting.kind == "label":
        yield "another value", f"{setting.text.partition('=')[0]}={OTHER}"
    if setting.kind == "taint":
        head, _, effect = setting.text.partition(":")
        yield "another value", f"{head.partition('=')[0]}={OTHER}:{effect}"
        yield "another effect", f"{head}:{_OTHER_EFFECT[effect]}"


def _bystanders(scene: Intent, solved: Intent) -> Iterator[Mutant]:
    for key in sorted(solved.objects):
        if solved.objects[key] == scene.objects.get(key) or key.kind == "PriorityClass":
            yield Mutant(f"{key.reference}: deleted", _without(solved, key), comes_after=True)
    kept = (one for one in sorted(scene.settings & solved.settings) if not _is_built_in(one))
    for setting in {(one.kind, one.text): one for one in kept}.values():
        state = _toggled(solved, setting)
        yield Mutant(f"{setting.node}: {_words(setting)} removed", state, comes_after=True)


def _is_built_in(setting: Setting) -> bool:
    key = setting.text.partition("=")[0]
    return setting.kind == "label" and "kubernetes.io/" in key and not key.startswith("topology.")
