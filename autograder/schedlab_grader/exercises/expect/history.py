"""What happened to pods and nodes since the scene was set. Some tasks are about the journey."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from schedlab.api import Api, Mirror, paths
from schedlab.errors import ClusterError, SchedlabError
from schedlab.polling import poll
from schedlab.rules.objects import Obj, namespace_of, uid_of, version_of
from schedlab.rules.snapshot import Snapshot

# Far more than any answer makes, and a bound on memory if one runs away.
MAX_CHANGES = 5_000
_CATCH_UP_SECONDS = 30


Change = tuple[str, Obj]
# Returns the changes since its last call.
News = Callable[[], Iterable[Change]]


def follow(api: Api, scene: Snapshot, on_change: Callable[[str, Obj], None]) -> list[Mirror]:
    return [
        Mirror(api, path, on_change).start(objects, scene.version)
        for path, objects in ((paths.PODS, scene.pods), (paths.NODES, scene.nodes))
    ]


class History:
    """The changes to pods and nodes, from its own watches or from `news`, if that is given."""

    def __init__(self, api: Api, scene: Snapshot, news: News | None = None) -> None:
        self._api, self._news = api, news
        self._changes: list[Change] = []
        self._seen = {"Pod": scene.version, "Node": scene.version}
        # Each object that the watches believe to exist, with the version at which it came.
        self._alive = dict.fromkeys(map(uid_of, (*scene.pods, *scene.nodes)), scene.version)
        self._lock = threading.Lock()
        self._mirrors = [] if news else follow(api, scene, self._record)

    def close(self) -> None:
        for mirror in self._mirrors:
            mirror.stop()

    def _record(self, change: str, obj: Obj) -> None:
        with self._lock:
            if len(self._changes) < MAX_CHANGES:
                self._changes.append((change, obj))
            self._alive.setdefault(uid_of(obj), version_of(obj))
            if change == "DELETED":
                del self._alive[uid_of(obj)]
            self._seen[obj["kind"]] = max(self._seen[obj["kind"]], version_of(obj))

    def until(self, now: Snapshot) -> list[Change]:
        """Every change up to `now`, in the order in which it was made."""
        wanted = {"Node": max(map(version_of, now.nodes), default=0), "Pod": self._bookmark(now)}
        present = set(map(uid_of, (*now.pods, *now.nodes)))

        def has_caught_up() -> bool:
            for change, obj in self._news() if self._news else ():
                self._record(change, obj)
            with self._lock:
                knows_all_deletions = all(
                    uid in present or version > now.version for uid, version in self._alive.items()
                )
                return knows_all_deletions and all(self._seen[k] >= v for k, v in wanted.items())

        if not poll(has_caught_up, _CATCH_UP_SECONDS):
            raise ClusterError("The record of what happened in the cluster has fallen behind.")
        with self._lock:
            changes = [change for change in self._changes if version_of(change[1]) <= now.version]
        return sorted(changes, key=lambda change: version_of(change[1]))

    def _bookmark(self, now: Snapshot) -> int:
        """A version that the watch on pods will reach only after everything in `now`.

        A pod that came and went leaves nothing to wait for, so we annotate a system pod.
        """
        for pod in now.pods:
            if namespace_of(pod) == "kube-system" and "kube-proxy" in pod["metadata"]["name"]:
                patch = {"metadata": {"annotations": {"schedlab/checked-at": str(now.version)}}}
                with suppress(SchedlabError):  # The answer may have made a rule against this.
                    patched = self._api.patch(paths.of(pod), patch, fieldManager="schedlab")
                    return version_of(patched)
                break
        return max(map(version_of, now.pods), default=0)


def replay(scene: Snapshot, changes: list[Change]) -> Iterator[Snapshot]:
    """The nodes and pods as they stood at the start, and after each change."""
    state = {uid_of(obj): obj for obj in (*scene.nodes, *scene.pods)}
    yield scene
    for change, obj in changes:
        state[uid_of(obj)] = obj
        if change == "DELETED":
            del state[uid_of(obj)]
        yield Snapshot(
            nodes=[found for found in state.values() if found["kind"] == "Node"],
            pods=[found for found in state.values() if found["kind"] == "Pod"],
            version=version_of(obj),
        )
