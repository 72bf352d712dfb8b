"""For root in a throwaway container that has no sandbox: the code runs as nobody."""

import os
from dataclasses import dataclass

from schedlab_grader.sandbox.access import Access

_NOBODY = 65534


@dataclass(frozen=True)
class OtherUser:
    """File modes are all that hold the code, so the caller closes what is private beforehand."""

    name = "another user"
    has_namespaces = False

    def command(self, access: Access) -> list[str]:
        for beside in access.root.parent.iterdir():  # The checks and the cluster's keys.
            beside.chmod(0o711 if beside == access.root else 0o700)
        access.root.parent.chmod(0o711)
        for folder in (*access.writable, access.sockets):
            os.chown(folder, _NOBODY, _NOBODY)
        identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        return ["/usr/bin/setpriv", *identity, "--no-new-privs", "--inh-caps=-all"]
