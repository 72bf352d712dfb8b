import json
import subprocess
import sys
import textwrap

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from schedlab.errors import InputError
from schedlab.manifests import read_manifest
from schedlab.manifests.scalars import to_yaml

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: bee
  labels:
    app: hive
spec:
  containers:
  - name: bee
    image: nginx
  tolerations:
  - key: "spray"
    value: mortein
"""
BODY = yaml.safe_load(POD)
HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: bee}\n"
INDENTED = textwrap.indent(POD, "    ")
QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def bodies(source):
    return [document.body for document in read_manifest(source)]


def message(source, **options):
    with pytest.raises(InputError) as raised:
        read_manifest(source, **options)
    return str(raised.value)


LIKE_CLEAN = {
    "crlf": POD.replace("\n", "\r\n"),
    "cr": POD.replace("\n", "\r"),
    "bom": "\ufeff" + POD,
    "utf-8 bytes with a bom": POD.encode("utf-8-sig"),
    "utf-16": POD.encode("utf-16"),
    "windows-1252": f"# Zoë’s pod\n{POD}".encode("cp1252"),
    "non-breaking spaces": POD.replace(" ", "\xa0"),
    "zero-width spaces": POD.replace("bee", "b\u200bee\u200d"),
    "common indent": "# a comment\n" + textwrap.indent(f"---\n{POD}---\n", "   "),
    "common indent but for the first line": INDENTED.lstrip(),
    "a space before the first line": " " + POD,
    "a tab on an empty line": POD.replace("spec:", "\t\nspec:"),
    "fence": f"```yaml\n{POD}```",
    "closing fence only": f"{POD}```",
    "indented fence": f"    ~~~\n{INDENTED}    ~~~\n",
    "chat": f"Here it is:\n```yaml\n{POD}```\nThen run:\n```sh\nkubectl apply -f x\n```\nEnjoy!",
    "empty documents": f"---\n---\n{POD}---\n# the end\n",
    "json": json.dumps(BODY),
    "json with tabs": json.dumps(BODY, indent="\t"),
    "json array": json.dumps([BODY]),
    "List": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}),
    "dict": BODY,
    "list": [BODY],
    "PodList": {
        "apiVersion": "v1",
        "kind": "PodList",
        "items": [{"metadata": BODY["metadata"], "spec": BODY["spec"]}],
    },
}


@pytest.mark.parametrize("case", LIKE_CLEAN)
def test_reads_like_clean_text(case):
    assert bodies(LIKE_CLEAN[case]) == [BODY]


@pytest.mark.parametrize("text", ["", "\n  \n", "# your answer here\n", "```yaml\n```", "# a.yaml"])
def test_nothing(text):
    assert read_manifest(text) == []


@pytest.mark.parametrize("text", [f"{POD}---\n{POD}", f"```\n{POD}```\nAnd:\n```\n{INDENTED}```"])
def test_several_documents(text):
    assert bodies(text) == [BODY, BODY]


def test_files(tmp_path):
    path = tmp_path / "bee.yaml"
    path.write_text(POD, encoding="utf-16")
    assert bodies([path, str(path)]) == [BODY, BODY]
    assert 'Did you mean "bee.yaml"?' in message(str(tmp_path / "be.yml"))
    assert "not a file" in message(tmp_path)
    path.write_text(POD.replace("hive", "7"))
    assert message(path, first_line=2).startswith(f"{path}, line 6:")


def test_utf_16_needs_its_byte_order_mark():
    assert "save the file as UTF-8" in message(POD.encode("utf-16-le"))


def test_client_models():
    from kubernetes import client

    spec = client.V1PodSpec(
        containers=[client.V1Container(name="bee", image="nginx")],
        tolerations=[client.V1Toleration(key="spray", value="mortein")],
    )
    metadata = client.V1ObjectMeta(name="bee", labels={"app": "hive"})
    assert bodies([client.V1Pod(metadata=metadata, spec=spec), BODY | {"spec": spec}]) == [BODY] * 2
    [body] = bodies(client.V1PriorityClass(metadata=metadata, value=1, global_default=True))
    assert (body["apiVersion"], body["globalDefault"]) == ("scheduling.k8s.io/v1", True)
    assert "V1PodSpec is not a whole object" in message(spec)


def test_text_needs_no_client_models():
    script = (
        "import sys; from schedlab.manifests import read_manifest\n"
        f"read_manifest([{POD!r}, {BODY!r}])\n"
        "sys.exit('kubernetes.client.models.v1_pod' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2024-01-02T03:04:05Z", "2024-01-02T03:04:05Z"),
        ("2024-01-02", "2024-01-02"),
        ("12:30", "12:30"),
        ("=", "="),
        (".inf", ".inf"),
        ("0644", 0o644),
        ("!!str 7", "7"),
        ("it’s “fine”", "it’s “fine”"),
        ('"“fine”"', "“fine”"),
        ("|\n  ```\n  a\tb\n  ```", "```\na\tb\n```\n"),
        ("[&a {x: 1, z: 1}, {<<: *a, z: 2}]", [{"x": 1, "z": 1}, {"x": 1, "z": 2}]),
    ],
)
def test_values(written, value):
    assert bodies(f"{HEAD}extra: {written}\n")[0]["extra"] == value


def test_a_result_shares_nothing():
    assert bodies(BODY)[0]["spec"] is not BODY["spec"]
    [body] = bodies(f"{HEAD}one: &a [1]\ntwo: *a\n")
    assert body["one"] is not body["two"]


def test_custom_resources_and_odd_labels_are_left_alone():
    custom = "apiVersion: example.com/v1\nkind: Pods\nmetadata: {name: a}\nlabels: {a: 1}\n"
    assert len(read_manifest([custom, POD.replace("app:", "affinity:")])) == 2


AFFINITY = """\
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - {key: cores, operator: Gt, values: [4]}
"""
FLAT = "\n".join(line.strip() for line in POD.splitlines())
DEPLOYMENT = POD.replace("v1", "apps/v1").replace("Pod", "Deployment")
MISTAKES = {
    "tab": (POD.replace("    image", "\timage"), 10, "with a tab"),
    "tab after spaces": (POD.replace("    app", "  \tapp"), 6, "with a tab"),
    "curly quotes": (POD.replace('"spray"', "“spray”"), 12, "curly quotes"),
    "one curly quote": (POD.replace('"spray"', '"spray”'), 12, "curly quotes"),
    "en dash": (POD.replace("- key", "– key"), 12, "not a hyphen"),
    "lost indentation": (FLAT, 4, "indentation is lost"),
    "lost line breaks": (" ".join(POD.split()), 1, "line breaks are lost"),
    "one space too many": (POD.replace("    image", "     image"), 10, "does not line up"),
    "one space too few": (POD.replace("    image", "   image"), 10, "does not line up"),
    "duplicate": (POD + "  tolerations: []\n", 14, "already on line 11"),
    "no space after a colon": (POD.replace("kind: ", "kind:"), 2, '"kind: Pod"'),
    "unclosed quote": (POD.replace('"spray"', '"spray'), 12, "not closed"),
    "unclosed bracket": (POD.replace("nginx", "[nginx"), 10, "not closed"),
    "shell": (f"cat <<EOF | kubectl apply -f -\n{POD}", 1, "for a shell"),
    "a chat's caption": (f"Copy code\n{POD}", 1, '"Copy code" is not a field'),
    "json comment": ("// bee\n" + json.dumps(BODY, indent="\t"), 1, "not a comment"),
    "template": (POD.replace("nginx", "{{ image }}"), 10, "placeholder"),
    "python tag": (POD.replace("nginx", "!!python/name:os.getcwd x"), 10, "as a tag"),
    "unknown alias": (POD.replace("nginx", "*nginx"), 10, "alias"),
    "alias inside itself": (HEAD + "spec: &a [*a]", 4, "alias"),
    "control character": (POD.replace("nginx", "\x1b[0m"), 10, "U+001B"),
    "prose": ("I do not know", 1, "not a Kubernetes object"),
    "tolerations at the top": (HEAD + "tolerations: []", 4, "under spec, level with"),
    "tolerations in a container": (
        POD.replace("    image: nginx", "    tolerations: []"),
        10,
        "under spec.containers[0], which is the wrong level",
    ),
    "selector in metadata": (POD.replace("labels", "nodeSelector"), 5, "wrong level"),
    "outside the template": (
        DEPLOYMENT.split("spec:")[0] + "spec:\n  tolerations: []",
        8,
        "under spec.template.spec",
    ),
    "no affinity": (HEAD + "spec:\n  nodeAffinity: {}", 5, "under spec.affinity"),
    "yes as a label": (POD.replace("hive", "yes"), 6, 'app: "yes"'),
    "y as a label": (POD.replace("hive", "y"), 6, 'app: "y"'),
    "N as a toleration's value": (POD.replace("mortein", "N"), 13, 'value: "N"'),
    "number as a label": (POD.replace("hive", "1.10"), 6, 'app: "1.10"'),
    "selector value": (POD + "  nodeSelector:\n    ssd: true", 15, 'ssd: "true"'),
    "toleration value": (POD.replace("mortein", "7"), 13, 'value: "7"'),
    "values entry": (HEAD + AFFINITY, 10, 'quotes: "4"'),
    "no kind": (POD.replace("kind: Pod\n", ""), 1, '"kind: Pod"'),
    "no apiVersion": (POD.replace("apiVersion: v1\n", ""), 1, '"apiVersion: v1"'),
    "misspelt apiVersion": (POD.replace("apiVersion", "apiversion"), 1, 'Write "apiVersion"'),
    "misspelt kind": (POD.replace("Pod", "pod"), 2, 'Did you mean "Pod"?'),
    "wrong version": (HEAD.replace("Pod", "Deployment"), 1, '"apiVersion: apps/v1"'),
    "misspelt group": (
        HEAD.replace("Pod", "PriorityClass").replace("v1", "scheduling.k8.io/v1"),
        1,
        "scheduling.k8s.io/v1",
    ),
    "no name": (POD.replace("  name: bee\n", "", 1), 3, "has no name"),
    "second document": (f"```\n{POD}---\n{POD.replace('hive', 'no')}```", 21, 'app: "no"'),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_gets_one_message_with_its_line_and_fix(case):
    text, line, fix = MISTAKES[case]
    said = message(text)
    assert said.startswith(f"Line {line}: ") and fix in said
    assert message(text.replace("\n", "\r\n"), first_line=2).startswith(f"Line {line + 1}: ")


def test_all_problems_at_once():
    text = POD.replace("hive", "7").replace('"spray"', "“spray”") + "nodeName: node01\n"
    lines = message(text).splitlines()
    assert [line.split(":")[0].strip() for line in lines[1:]] == ["Line 6", "Line 12", "Line 14"]


def test_two_objects_with_no_separator():
    assert 'Line 14: "apiVersion" is already on line 1' in message(POD + POD)


def test_fields_outside_a_fence_are_not_dropped():
    assert "Line 16" in message(f"```\n{POD}```\n  nodeName: node01\n")


def test_python_mistakes_name_the_field():
    assert "At metadata.labels.n: 7" in message(
        BODY | {"metadata": {"name": "a", "labels": {"n": 7}}}
    )
    assert "spec.tolerations is a set" in message(BODY | {"spec": {"tolerations": {"a"}}})
    assert "cannot be None" in message(None)


def test_limits(tmp_path):
    padded = POD + "#" * (1024 * 1024 - len(POD))
    assert bodies(padded) == [BODY]
    path = tmp_path / "big.yaml"
    path.write_text(padded + "#")
    aliases = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)
    )
    shared = ["x" * 1000]
    for _ in range(30):
        shared = [shared] * 9
    for source in (padded + "#", padded[:-1] + "é", path, aliases, BODY | {"spec": shared}):
        assert "larger than 1 MiB" in message(source)


def test_a_long_run_of_fence_characters_does_not_hang():
    assert "not a Kubernetes object" in message("~" * 900_000 + "`")


def test_nesting():
    circular = {}
    circular["spec"] = circular
    aliases = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
    for source in ("[" * 500_000, "- " * 200_000, aliases, circular):
        assert "levels deep" in message(source)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text("ay7 :#-\"'\\\n\té😀"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab7 :", min_size=1), inner),
    max_leaves=8,
)


@QUICK
@given(VALUES, st.sampled_from([json.dumps, to_yaml]))
@example("\\😀", json.dumps)
@example("\\ud83d\\ude00", json.dumps)
def test_what_is_written_is_read(value, write):
    body = BODY | {"extra": value}
    assert bodies(write(body)) == [body]


@QUICK
@given(
    st.integers(0, len(POD)),
    st.integers(0, 12),
    st.text(" \t\n:-[]{}\"'“&*!|>?%<#`7\0", max_size=5),
)
def test_a_damaged_manifest_is_read_or_refused_with_a_line(start, length, typed):
    try:
        read_manifest(POD[:start] + typed + POD[start + length :])
    except InputError as error:
        assert "Line " in str(error)
