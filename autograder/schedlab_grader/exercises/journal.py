"""What happens to pods and nodes between the setting of a scene and its check.

The API server forgets old changes within minutes, so a small process writes them to a file. It
outlives the terminal or the kernel, and ends when its scene or its cluster does.
"""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import fields
from pathlib import Path

from schedlab.backends.home import Home, is_locked
from schedlab.errors import ClusterError
from schedlab.files import read_json, write_atomic
from schedlab.rules.objects import Obj
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.exercises.expect.history import MAX_CHANGES, Change, follow

_LOOK_SECONDS = 0.25


class Journal:
    def __init__(self, home: Home, token: str) -> None:
        self._home, self._token = home, token
        self._folder = home.run / "drill"
        self._scene_file = self._folder / f"{token}.json"
        self._changes_file = self._folder / f"{token}.jsonl"
        self._position = 0

    def start(self, scene: Snapshot) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        stored = {one.name: getattr(scene, one.name) for one in fields(scene)}
        write_atomic(self._scene_file, json.dumps(stored))
        with self._changes_file.open("wb") as file:
            # The writer inherits this lock, which tells a reader that it still lives.
            fcntl.flock(file, fcntl.LOCK_EX)
            writer = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._home.root, self._token],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        # A kernel outlives many writers, and would otherwise collect zombies.
        threading.Thread(target=writer.wait, daemon=True).start()

    def scene(self) -> Snapshot:
        return Snapshot(**read_json(self._scene_file))

    def is_being_written(self) -> bool:
        return is_locked(self._changes_file)

    def news(self) -> list[Change]:
        if not self.is_being_written():
            raise ClusterError("The record of what happened since the start has been lost.", "")
        with self._changes_file.open("rb") as file:
            file.seek(self._position)
            lines = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        return [(change, obj) for change, obj in map(json.loads, lines)]

    def write(self) -> None:
        lock, written = threading.Lock(), 0

        def note(change: str, obj: Obj) -> None:
            nonlocal written
            with lock:
                written += 1
                if written > MAX_CHANGES:  # No check reads these, and a runaway fills the disk.
                    ids = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
                    obj = {"kind": obj["kind"], "metadata": ids}
                print(json.dumps([change, obj]), flush=True)

        follow(self._home.api(), self.scene(), note)
        while self._home.holds_scene(self._token) and self._home.is_supervised():
            time.sleep(_LOOK_SECONDS)


if __name__ == "__main__":
    Journal(Home(Path(sys.argv[1])), sys.argv[2]).write()
    os._exit(0)  # The watches would hold up an orderly end.
