import pickle

import pytest

from safari.plugins import PluginError, load_plugins
from support.plugins import install_plugin


def test_plugins_load_in_the_order_of_their_names(tmp_path, monkeypatch):
    for module in ("order_a", "order_b"):
        folder = install_plugin(tmp_path / module, "safari.test", module, "VALUE", f"VALUE = '{module}'")
        monkeypatch.syspath_prepend(folder)
    assert list(load_plugins("safari.test").values()) == ["order_a", "order_b"]


def test_a_broken_plugin_is_named_with_its_error(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_plugin(tmp_path, "safari.test", "broken", "VALUE", "import absent"))
    with pytest.raises(PluginError, match=r"broken:VALUE, from the package broken.*'absent'") as raised:
        load_plugins("safari.test")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
