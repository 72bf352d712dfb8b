"""The files through which kubectl and other clients reach a cluster."""

import json
import shlex
from base64 import b64encode
from pathlib import Path

from schedlab.backends.home import Home
from schedlab.files import write_atomic

# If this variable names a file, kubectl adds a line to it for each command that fails.
KUBECTL_FAILURES = "SCHEDLAB_KUBECTL_FAILURES"


def kubeconfig_text(home: Home, server: str, token: str) -> str:
    data = {key: b64encode(path.read_bytes()).decode() for key, path in home.tls_files().items()}
    user = (
        {"token": token}
        if token
        else {"client-certificate-data": data["cert_file"], "client-key-data": data["key_file"]}
    )
    cluster = {"server": server, "certificate-authority-data": data["ca_certs"]}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "schedlab", "cluster": cluster}],
        "users": [{"name": "schedlab", "user": user}],
        "contexts": [{"name": "schedlab", "context": {"cluster": "schedlab", "user": "schedlab"}}],
        "current-context": "schedlab",
    }
    return json.dumps(config, indent=2)


def _kubeconfig_file(home: Home) -> Path:
    """Return the real file. A sandbox links it into a folder where kubectl can write its lock."""
    return home.kubeconfig.readlink() if home.kubeconfig.is_symlink() else home.kubeconfig


def restore_kubeconfig(home: Home) -> None:
    """Undo `kubectl config` edits, such as a changed default namespace."""
    state = home.state()
    text = kubeconfig_text(home, state["server"], state["token"])
    if not home.kubeconfig.exists() or home.kubeconfig.read_bytes() != text.encode():
        write_atomic(_kubeconfig_file(home), text)


def write_kubectl(home: Home, program: Path) -> None:
    """Pin kubectl to this cluster, and keep it out of ~/.kube: no config, kuberc or cache."""
    cache = shlex.quote(str(home.run / "kubectl-cache"))
    config = shlex.quote(str(_kubeconfig_file(home)))
    script = (
        "#!/bin/sh\n"
        f"export KUBERC=off KUBECACHEDIR={cache} KUBECONFIG={config}\n"
        f'program={shlex.quote(str(program))} failures="${KUBECTL_FAILURES}"\n'
        f"{Path(__file__).with_name('kubectl.sh').read_text()}"
    )
    home.kubectl.parent.mkdir(exist_ok=True)
    write_atomic(home.kubectl, script, mode=0o700)
