import pytest

from kubewright import World, make
from kubewright.api.core_v1 import ConfigMap
from kubewright.testing import assert_snapshot


def world(level="info"):
    made = World("shop")
    file = made.file("web.yaml", namespace="shop")
    file.add(make.config_map("settings", {"LOG_LEVEL": level}))
    file.add(make.secret("db", {"password": "s3cr3t"}))
    return made


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    path = tmp_path / "snapshots" / "shop.yaml"
    monkeypatch.setenv("KUBEWRIGHT_UPDATE_SNAPSHOTS", "1")
    assert_snapshot(world(), path)
    monkeypatch.delenv("KUBEWRIGHT_UPDATE_SNAPSHOTS")
    return path


def test_a_change_fails_with_a_diff_and_leaves_the_snapshot(snapshot):
    with pytest.raises(AssertionError, match=r"-  LOG_LEVEL: info\n\+  LOG_LEVEL: debug"):
        assert_snapshot(world("debug"), snapshot)
    assert_snapshot(world(), snapshot)


def test_a_snapshot_holds_no_secret_value(snapshot):
    text = snapshot.read_text()
    assert "<hidden>" in text
    assert "s3cr3t" not in text
    assert "czNjcjN0" not in text


def test_a_missing_snapshot_fails(snapshot):
    snapshot.unlink()
    with pytest.raises(AssertionError, match="KUBEWRIGHT_UPDATE_SNAPSHOTS=1"):
        assert_snapshot(world(), snapshot)
    assert not snapshot.exists()


def test_a_world_with_errors_fails(snapshot):
    broken = world()
    broken.file("bad.yaml", namespace="shop").add(ConfigMap(name="Not A Name"))
    with pytest.raises(AssertionError, match="does not build"):
        assert_snapshot(broken, snapshot)


def test_another_file_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_UPDATE_SNAPSHOTS", "1")
    (tmp_path / "mine.yaml").write_text("precious")
    with pytest.raises(AssertionError, match="not a snapshot"):
        assert_snapshot(world(), tmp_path / "mine.yaml")
    assert (tmp_path / "mine.yaml").read_text() == "precious"
