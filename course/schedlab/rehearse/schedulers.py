"""A cluster's own scheduler configuration, made fit for its copy."""

import subprocess

from schedlab.backends.programs import tools
from schedlab.backends.protocol import scheduler_file
from schedlab.manifests import read_manifest, schedulers
from schedlab.rules.objects import Obj
from schedlab.rules.profiles import configuration_in

# With these it builds its plugins and ends. It has no cluster to call.
_TRIAL = ("--config=/dev/stdin", "--write-config-to=/dev/null", "--master=https://127.0.0.1:0")
_NO_EXTENDERS = "The configuration's extenders were not called. They may rule out or favour nodes."


def read_profiles(source: object) -> tuple[dict[str, Obj], list[str]]:
    """Return the profiles of a configuration, or of a ConfigMap that holds one, and any notes."""
    documents = read_manifest(source)
    if len(documents) == 1 and (text := configuration_in(documents[0].body)):
        documents = [schedulers.configuration_from(text)]
    document = schedulers.only_configuration(documents)
    profiles = schedulers.profiles_in(document)
    tools.install(["kube-scheduler"])
    trial = subprocess.run(
        [tools.program("kube-scheduler"), *_TRIAL, "--secure-port=0", "--leader-elect=false"],
        input=scheduler_file(document.body | {"extenders": []}, kubeconfig=""),
        env={},
        capture_output=True,
        text=True,
    )
    if trial.returncode:
        raise schedulers.refusal(schedulers.reason_in(trial.stderr), document)
    return profiles, [_NO_EXTENDERS] if document.body.get("extenders") else []
