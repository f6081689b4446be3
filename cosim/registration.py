"""Gymnasium ids for the bundled plants, without making every command wait for Gymnasium's import."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

SCENARIOS = ("multizone", "chiller", "valve", "luminaire")


def register_environments() -> None:
    """Registers now if Gymnasium is loaded, and otherwise as soon as it is."""
    if "gymnasium" not in sys.modules:
        sys.meta_path.insert(0, _AfterGymnasium())
        return
    for name in SCENARIOS:
        sys.modules["gymnasium"].register(
            f"cosim/{name.title()}-v0",
            entry_point="cosim.environment.making:make",
            vector_entry_point="cosim.environment.making:make_vec",
            kwargs={"scenario": name},
        )


class _AfterGymnasium:
    _searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium" or self._searching:
            return None
        self._searching = True
        spec = find_spec(name)
        self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                register_environments()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
