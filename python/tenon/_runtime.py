"""Plugins, their devices, and the choice of where things run."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from tenon import _core
from tenon._entry_points import plugin_folders
from tenon._errors import InvalidError

Path: TypeAlias = str | os.PathLike[str]
Report: TypeAlias = dict[str, Any]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return "x".join("?" if size is None else str(size) for size in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def flat_options(options: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The keys and values of tn_options_set. `shape={"x": (1, None)}` is `shape:x` = `1x?`."""
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}:{name}", _text(each)) for name, each in value.items())
        elif value is not None:
            yield key, _text(value)


def to_c(text: Path) -> bytes:
    """A path, or other text, as the C API takes it."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InvalidError(f"{text!r} holds a NUL")
    return encoded


def c_options(options: Mapping[str, object]) -> list[tuple[bytes, bytes]]:
    """flat_options, as the C API takes them."""
    return [(to_c(key), to_c(value)) for key, value in flat_options(options)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """What a device says of itself. docs/reports.md describes the fields."""

    id: str
    name: str
    kind: str
    driver_version: str
    software: bool
    precision: str
    host_memory: bool
    alignment: int
    max_buffer_bytes: int
    memory_bytes: int


class Runtime:
    """Plugins, their devices and ops. Most programs need only the one that `import tenon` makes.

    The options are those of tn_options_set, such as `cache_dir`. It finds the plugins on the plugin
    path and in installed packages, and opens each when it is first needed.
    """

    _raw: _core.Runtime

    def __init__(self, *, plugin_path: Sequence[Path] = (), **options: object) -> None:
        folders = [plugin_path] if isinstance(plugin_path, str | os.PathLike) else plugin_path
        path = ":".join([*map(_text, folders), *plugin_folders()])
        self._raw = _core.Runtime(c_options({**options, "plugin_path": path}))

    @classmethod
    def current(cls) -> Runtime:
        """That of the current device."""
        return Device.current().runtime

    def load_plugin(self, path: Path) -> list[str]:
        """Opens a library, a manifest, or all of them in a folder. Returns the plugins' names."""
        return [name for name in self._raw.load_plugin(to_c(path)).split(",") if name]

    def plugins(self, plugin: str | None = None) -> list[Report]:
        """Each plugin with its devices, or the reason that it has none.

        It opens them all, or only `plugin`. With "" it opens none, and only lists them.
        """
        report: list[Report] = json.loads(self._raw.devices(plugin))["plugins"]
        return report

    def devices(self, plugin: str | None = None) -> list[DeviceInfo]:
        """The devices of every plugin, or of one."""
        names = [field.name for field in dataclasses.fields(DeviceInfo)]
        found = (device for each in self.plugins(plugin) for device in each["devices"])
        return [DeviceInfo(**{name: device[name] for name in names}) for device in found]

    def ops(self, device: str | None = None) -> list[Report]:
        """Each op's definition and, with a device, how that runs each dtype."""
        report: list[Report] = json.loads(self._raw.ops(device))["ops"]
        return report

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Runtime) and self._raw.address() == other._raw.address()

    def __hash__(self) -> int:
        return self._raw.address()


class Device:
    """Where ops run at once and traced functions run: "vulkan:1", or a list like "vulkan,cpu".

    `with Device(...)` makes it current on this thread. The options are those of a compile.
    """

    _raw: _core.Device

    def __init__(
        self, devices: str | DeviceInfo, *, runtime: Runtime | None = None, **options: object
    ) -> None:
        names = devices.id if isinstance(devices, DeviceInfo) else devices
        owner = runtime or Runtime.current()
        self._raw = _core.Device(owner._raw, names, list(flat_options(options)))

    @classmethod
    def current(cls) -> Self:
        """That of this thread's innermost `with`, or else the default, which at first is "cpu"."""
        device = cls.__new__(cls)
        device._raw = _core.Device.current()
        return device

    def set_default(self) -> None:
        """Makes this current on every thread, outside any `with`."""
        _core.Device.set_default(self._raw)

    @property
    def devices(self) -> str:
        """The list, in order of preference."""
        return self._raw.devices()

    @property
    def options(self) -> dict[str, str]:
        """The options, as text."""
        return dict(self._raw.settings())

    @property
    def runtime(self) -> Runtime:
        """The runtime whose plugins and ops it has."""
        runtime = Runtime.__new__(Runtime)
        runtime._raw = self._raw.runtime()
        return runtime

    def __enter__(self) -> Self:
        self._raw.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        _core.Device.leave()

    def __repr__(self) -> str:
        options = f", **{self.options!r}" if self.options else ""
        return f"Device({self.devices!r}{options})"


def devices(plugin: str | None = None) -> list[DeviceInfo]:
    """Runtime.devices, of the current runtime."""
    return Runtime.current().devices(plugin)


def plugins(plugin: str | None = None) -> list[Report]:
    """Runtime.plugins, of the current runtime."""
    return Runtime.current().plugins(plugin)


def load_plugin(path: Path) -> list[str]:
    """Runtime.load_plugin, of the current runtime. The plugins' ops are then in tenon.ops."""
    return Runtime.current().load_plugin(path)
