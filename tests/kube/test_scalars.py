"""Unquoted YAML values, against the real kubectl."""

import json
import subprocess

import pytest

from schedlab.backends.programs import tools
from schedlab.manifests import read_manifest
from schedlab.manifests.scalars import to_yaml

HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: bee}\n"
WORDS = "y Y n N yes Yes YES yEs no No NO on On ON off Off OFF true True TRUE tRUE false t f ye"
NUMBERS = "7 -7 +7 007 010 08 0x1F 0o17 0b11 -0x1F 1_000 1__0 _1 1.5 2.0 1. .5 -.5 1e3 1E-3 1.10"
OTHERS = "~ null Null NULL nULL 12:30 1:30.5 2024-01-02 1.2.3 500m 1Gi 1e 0x -inf +nan = ٣"
SPELLINGS = f"{WORDS} {NUMBERS} {OTHERS}".split()


@pytest.fixture(scope="module")
def kubectl_reads():
    tools.install(["kubectl"])
    command = [tools.program("kubectl"), "--kubeconfig=/dev/null", "label", "--local", "-f", "-"]

    def read(text):
        printed = subprocess.check_output([*command, "a=b", "-ojson"], input=HEAD + text, text=True)
        return json.loads(printed)["extra"]

    return read


def we_read(text):
    return read_manifest(HEAD + text)[0].body["extra"]


def typed(values):
    """To Python, True equals 1, and 2 equals 2.0."""
    return dict(zip(SPELLINGS, map(repr, values), strict=True))


def test_values_are_read_as_kubectl_reads_them(kubectl_reads):
    text = "extra:\n" + "".join(f"- {spelling}\n" for spelling in SPELLINGS)
    assert typed(we_read(text)) == typed(kubectl_reads(text))
    assert we_read(text)[:4] == [True, True, False, False]


def test_keys_are_read_as_kubectl_reads_them(kubectl_reads):
    keys = [*WORDS.split(), "7", "010", "0x1F", "'y'", '"n"']
    text = "extra:\n" + "".join(f"- {key}: a\n" for key in keys)
    assert we_read(text) == kubectl_reads(text)


def test_text_that_we_print_stays_text(kubectl_reads):
    extra = [{spelling: spelling} for spelling in SPELLINGS]
    text = to_yaml({"extra": extra})
    assert we_read(text) == kubectl_reads(text) == extra
