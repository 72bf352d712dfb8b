"""What enters a copy. No cluster runs here."""

import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlab import InputError
from schedlab.backends import choice
from schedlab.backends.spec import ClusterSpec
from schedlab.copies import FETCH_ALL, copy_of_dump
from schedlab.rules.objects import controller_of, name_of, uid_of
from tests.commands import DOCS
from tests.copies.fleet import SECRET, healthy, plant, pod_spec
from tests.explain.builders import thing


def planted():
    fleet = healthy(3, 6)
    plant(fleet)
    return fleet


def test_nothing_secret_or_executable_enters():
    fleet = planted()
    fleet.items += [
        thing("Secret", "key", data={"a": SECRET}),
        thing("ConfigMap", "settings", data={"a": SECRET}),
        thing("MutatingWebhookConfiguration", "hook", webhooks=[{"url": SECRET}]),
    ]
    fleet.pod("newer", fleet.nodes[0], pod_spec(fieldOfTomorrow=SECRET))
    for dump in (fleet.dump(), fleet.dump("Node", "Pod")):
        lines = copy_of_dump(dump).blueprint.lines
        assert "registry.example.com/shop/app" in lines
        assert SECRET not in lines


def test_no_volume_of_a_copy_can_have_a_folder_of_this_machine_deleted():
    objects = copy_of_dump(planted().dump()).blueprint.objects()
    specs = [obj["spec"] for obj in objects if obj["kind"] == "PersistentVolume"]
    assert {(s["persistentVolumeReclaimPolicy"], "hostPath" in s) for s in specs} == {
        ("Retain", False)
    }


def test_one_dump_gives_one_copy_and_is_left_as_it_was():
    dump = planted().dump("Node", "Pod", "Deployment")
    before = deepcopy(dump)
    assert copy_of_dump(dump).blueprint == copy_of_dump(dump).blueprint
    assert dump == before


@pytest.mark.parametrize("uid", [None, "***HIDDEN***", "same"])
def test_owners_are_found_by_name_when_a_tool_has_spoilt_the_ids(uid):
    fleet = planted()
    for obj in fleet.items:
        del obj["metadata"]["uid"]
        obj["metadata"] |= {"uid": uid} if uid else {}
    copy = copy_of_dump(fleet.dump())
    objects = {uid_of(obj): obj for obj in copy.blueprint.objects()}
    assert len(objects) == len(copy.blueprint.lines.splitlines())
    owners = list(filter(None, map(controller_of, objects.values())))
    assert owners
    assert all(name_of(objects[owner["uid"]]) == owner["name"] for owner in owners)
    assert "Stand-ins" not in "".join(copy.notes)


def test_it_says_what_the_dump_lacks_and_how_to_fetch_it():
    fleet = healthy(3, 6)
    assert copy_of_dump(fleet.dump()).notes == []
    gap, stand_ins = copy_of_dump(fleet.dump("Node", "Pod")).notes
    assert "poddisruptionbudgets" in gap.partition("\n")[0]
    assert gap.endswith(FETCH_ALL)
    assert "deployment/app0" in stand_ins
    assert f"\n{FETCH_ALL}\n" in (DOCS / "rehearsals.md").read_text()


@pytest.mark.parametrize("name", ["../secrets/default/x", "a b", "", "a\n"])
def test_a_name_cannot_choose_its_place_in_etcd(name):
    fleet = healthy(3, 6)
    fleet.pod(name, fleet.nodes[0], pod_spec())
    with pytest.raises(InputError, match=r"The Pod .* is not as Kubernetes writes it"):
        copy_of_dump(fleet.dump())


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@settings(max_examples=150)
@given(st.randoms(use_true_random=False), st.sampled_from([None, 7, "x", [], {}, [1], True]))
def test_a_damaged_dump_is_copied_or_refused_in_plain_words(random, junk):
    dump = json.loads(json.dumps(planted().dump()))
    holder, key = random.choice(list(_places(random.choice(dump["items"]))))
    holder[key] = junk
    try:
        outcome = copy_of_dump(dump).blueprint.nodes
    except InputError as error:
        outcome = "kubectl get" in str(error)
    assert outcome


def test_a_copy_that_would_not_fit_is_refused_before_anything_starts(monkeypatch):
    spec = ClusterSpec("embedded", blueprint=copy_of_dump(planted().dump()).blueprint)
    monkeypatch.setattr(choice, "free_memory", lambda: 500 << 20)
    with pytest.raises(InputError, match=r"needs about \d+ MiB of memory, and 500 MiB is free"):
        choice.prepare(spec)
