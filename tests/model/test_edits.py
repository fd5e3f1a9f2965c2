"""Properties of views, guards and patches, over generated objects and edits."""

import json

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright import ListView, MapView, Model, containers
from kubewright.api.core_v1 import Container, EnvVar, Pod
from kubewright.errors import ReadOnlyError
from kubewright.model.guards import Journal
from kubewright.model.json import clone
from kubewright.model.patch import diff
from kubewright.model.view import fields, frozen, guarded

keys = st.sampled_from(["a", "b", "a/b", "a~b", "~1", "", "0", "é"])
values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, "", "1", "x"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)
objects = st.dictionaries(keys, values, max_size=4)
labels = st.none() | st.dictionaries(keys, st.just("v"), max_size=2)
container = st.fixed_dictionaries(
    {"name": st.sampled_from("abc")},
    optional={
        "securityContext": st.sampled_from([None, {}, {"privileged": True}]).map(clone),
        "resources": st.sampled_from([{}, {"limits": {"cpu": 1}}]).map(clone),
        "env": st.sampled_from([None, [], [{"name": "X"}]]).map(clone),
        "future": values,
    },
)
pods = st.fixed_dictionaries(
    {"spec": st.fixed_dictionaries({"containers": st.lists(container, min_size=1, max_size=3)})},
    optional={"metadata": st.fixed_dictionaries({}, optional={"labels": labels}), "future": values},
)

EDITS = [
    lambda pod: pod.metadata.labels.update({"example.com/a~b": "1"}),
    lambda pod: setattr(
        pod.spec.affinity.node_affinity, "preferred_during_scheduling_ignored_during_execution", []
    ),
    lambda pod: setattr(containers(pod)[-1].security_context, "run_as_user", 1),
    lambda pod: pod.spec.containers.insert(0, Container(name="first")),
    lambda pod: pod.spec.containers[0].env.put(EnvVar(name="X", value="2")),
    lambda pod: pod.merge({"spec": {"containers": [{"name": "a", "resources": {"limits": {"cpu": "2"}}}]}}),
    lambda pod: pod.spec.containers.sort(key=lambda c: c.name),
]
REMOVALS = [
    lambda pod: pod.metadata.labels.clear(),
    lambda pod: delattr(pod.spec.containers[0], "security_context"),
    lambda pod: pod.raw["spec"]["containers"][0].pop("future", None),
    lambda pod: pod.spec.containers.raw.reverse(),
]
edits = st.lists(st.sampled_from(EDITS + REMOVALS), max_size=5)


def exactly(value):
    return json.dumps(value, sort_keys=True)


def read_all(view, depth):
    """Read every field, a few levels into absent objects too. Returns how many were read."""
    repr(view), bool(view)
    if isinstance(view, Model) and depth:
        children = [getattr(view, name) for name in fields(type(view))]
    elif isinstance(view, (ListView, MapView)):
        children = list(view.values() if isinstance(view, MapView) else view)
    else:
        return 1
    assert view.raw is not None
    return sum(read_all(child, depth - isinstance(view, Model)) for child in children)


@given(pods)
@settings(max_examples=40)
def test_reading_changes_nothing(raw):
    before = json.dumps(raw)
    assert read_all(Pod.wrap(raw), 4) > 100
    assert json.dumps(raw) == before


@given(pods, edits)
def test_a_patch_gives_exactly_the_edited_pod(raw, steps):
    pod = Pod.wrap(clone(raw))
    for step in steps:
        step(pod)
    assert exactly(jsonpatch.apply_patch(raw, diff(raw, pod.raw))) == exactly(pod.raw)


@given(objects, objects)
@settings(max_examples=300)
def test_a_patch_turns_any_object_into_any_other(old, new):
    patch = diff(old, new)
    assert exactly(jsonpatch.apply_patch(old, patch)) == exactly(new)
    assert bool(patch) == (exactly(old) != exactly(new))


def test_a_patch_is_small():
    assert diff({"a": [1, 2, 3]}, {"a": [0, 1, 2, 3]}) == [{"op": "add", "path": "/a/0", "value": 0}]
    assert diff({"a": {"b": 1}}, {"a": {"b": True}}) == [{"op": "replace", "path": "/a/b", "value": True}]
    assert diff({"a": 1, "b": 2}, {"b": 2, "a": 1}) == []


@given(pods, edits, edits)
def test_a_journal_undoes_exactly_its_own_edits(raw, kept, undone):
    raw, journal = clone(raw), Journal()
    for step in kept:
        step(guarded(Pod, raw, Journal()))
    pod, before = guarded(Pod, raw, journal), clone(raw)
    for step in undone:
        step(pod)
    assert journal.changed() or exactly(raw) == exactly(before)
    journal.undo()
    assert json.dumps(raw) == json.dumps(before)


def test_writing_what_is_there_is_no_change():
    journal = Journal()
    pod = guarded(Pod, {"spec": {"containers": [{"name": "a"}]}}, journal)
    pod.spec.containers.put(Container(name="a"))
    assert pod.raw
    assert not journal.changed()


@pytest.mark.parametrize("edit", EDITS)
def test_a_read_only_view_refuses_writes_at_any_depth(edit):
    raw = {"spec": {"containers": [{"name": "a"}]}}
    pod = frozen(Pod.wrap(raw))
    with pytest.raises(ReadOnlyError):
        edit(pod)
    pod.raw["spec"].clear()
    assert raw == {"spec": {"containers": [{"name": "a"}]}}


def test_assigning_a_view_to_its_own_place_keeps_other_views_live():
    pod = Pod.wrap({"spec": {"containers": [{"name": "a", "securityContext": {}}]}})
    first = pod.spec.containers[0]
    context = first.security_context
    pod.spec.containers += [Container(name="b")]
    pod.spec.containers.put(first)
    first.security_context = context
    context.run_as_user = 1
    assert pod.spec.containers.raw == [{"name": "a", "securityContext": {"runAsUser": 1}}, {"name": "b"}]
    read_only = frozen(pod)
    with pytest.raises(ReadOnlyError):
        read_only.spec = read_only.spec


def test_merge_reads_the_dicts_of_a_list_like_any_other():
    pod = Pod.wrap({"spec": {"containers": [{"name": "a"}]}})
    pod.merge({"spec": {"tolerations": [{"key": "a", "value": None, "future": 1}]}})
    assert pod.spec.tolerations.raw == [{"key": "a", "future": 1}]
    with pytest.raises(TypeError, match="write valueFrom"):
        pod.merge({"spec": {"containers": [{"name": "a", "env": [{"name": "X", "value_from": {}}]}]}})
    with pytest.raises(TypeError, match="containers merges by name"):
        pod.merge({"spec": {"containers": [{"image": "web:2"}]}})
