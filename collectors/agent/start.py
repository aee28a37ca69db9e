"""The first code that a worker runs. It makes the modules that npuprof sent importable, and runs the adapter."""

from __future__ import annotations

import json
import os
import signal
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _SentModules:
    """An importer. The packages above the modules are left empty, since their own code needs all of npuprof."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = any(other.startswith(name + ".") for other in self._sources)
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package) if is_package or name in self._sources else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources.get(module.__name__, ""), module.__name__, "exec"), vars(module))


def start(request_json: str) -> None:
    """Never returns."""
    request = json.loads(request_json)
    sys.path[:] = filter(None, sys.path)  # no file in the current folder may stand in for a module
    sys.meta_path.insert(0, _SentModules(request["sources"]))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    os.environ.update(request["environment"])
    _serve(request)
    os._exit(0)  # a runtime's threads may still be alive, and unloading it only takes time


def _serve(request: dict[str, Any]) -> None:
    from npuprof.collectors.agent import Host, Plan
    from npuprof.collectors.agent.sampling import sampling
    from npuprof.errors import NpuprofError

    host, (module, name) = Host(), request["adapter"]
    adapter = getattr(import_module(module), name)(host, Plan(**request["plan"]))
    try:
        if request["describe"]:
            host.send("health", adapter.describe())
        else:
            with sampling(host, request["sensors"]):
                adapter.profile()
        host.send("done")
    except NpuprofError as error:
        host.send("error", [type(error).__name__, str(error)])
    except ImportError as error:
        from importlib.metadata import PackageNotFoundError

        host.send("missing", "it is not installed" if isinstance(error, PackageNotFoundError) else str(error))
    except UnicodeDecodeError as error:
        problem = f"The runtime gave text that is not UTF-8: {error.object[:80]!r}."
        host.send("error", ["InputError", f"{problem} If that is a name in the model, rename it and export again."])
    except MemoryError:
        host.send("error", ["CollectError", "There is not enough memory for this model at these shapes."])
    except KeyboardInterrupt:  # npuprof told us to stop, and knows why
        pass
    finally:
        adapter.close()
