"""The work on a mock exam's task, kept while another task has the cluster."""

import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from schedlab.backends.embedded import shelf
from schedlab.backends.home import Home
from schedlab.files import Format, write_atomic
from schedlab.rules.objects import name_of, uid_of, version_of
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.exercises.expect.history import Change

FORMAT = Format(1, "Start this task over with `schedlab drill start --again`.")


def _folder(home: Home) -> Path:
    return home.root / "schedlab-mock-exam"


def forget_all_work(home: Home) -> None:
    shutil.rmtree(_folder(home), ignore_errors=True)


class KeptWork:
    def __init__(self, home: Home, number: int) -> None:
        self._home = home
        self._story = _folder(home) / f"{number}.json"
        self._objects = self._story.with_suffix(".etcd")
        # A check may read the scheduler's scores, and its log goes with the cluster.
        self._scores, self._log = self._story.with_suffix(".log"), home.log("kube-scheduler")

    def exists(self) -> bool:
        return self._story.exists() and self._objects.exists()

    def forget(self) -> None:
        self._story.unlink(missing_ok=True)

    def save(self, scene: Snapshot, changes: list[Change]) -> None:
        self._story.parent.mkdir(mode=0o700, exist_ok=True)
        shelf.ask(self._home, shelf.SAVE, self._objects)
        marks = [f' pod="{name_of(one)}/' for one in scene.namespaces]
        lines = dict.fromkeys(self._log.read_text(errors="replace").splitlines(True))
        write_atomic(self._scores, "".join(one for one in lines if any(m in one for m in marks)))
        # Objects get new versions when they are put back, and all this must sort before those.
        ordered = sorted(changes, key=lambda change: version_of(change[1]))
        oldest = [
            (change, obj | {"metadata": obj["metadata"] | {"resourceVersion": "1"}})
            for change, obj in ordered
        ]
        story = {"scene": asdict(replace(scene, version=1)), "changes": oldest}
        write_atomic(self._story, FORMAT.dumps(story))

    def put_back(self) -> None:
        shelf.ask(self._home, shelf.LOAD, self._objects)
        with suppress(FileNotFoundError), self._log.open("ab") as log:
            log.write(self._scores.read_bytes())

    def story(self, resumed: Snapshot) -> tuple[Snapshot, list[Change]]:
        """Return the scene as it was first set, and the changes that lead from it to `resumed`."""
        scene, changes = FORMAT.read(self._story, _parse) or (resumed, [])
        last = {uid_of(obj): ("ADDED", obj) for obj in (*scene.nodes, *scene.pods)}
        last |= {uid_of(obj): (change, obj) for change, obj in changes}
        present = {uid_of(obj): obj for obj in (*resumed.nodes, *resumed.pods)}
        gone = [obj for uid, (how, obj) in last.items() if how != "DELETED" and uid not in present]
        changes += [("DELETED", obj) for obj in gone]
        return scene, changes + [("MODIFIED", obj) for obj in present.values()]


def _parse(stored: dict[str, Any]) -> tuple[Snapshot, list[Change]]:
    return Snapshot(**stored["scene"]), [(change, obj) for change, obj in stored["changes"]]
