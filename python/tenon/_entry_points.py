"""Finds the plugins that other wheels ship."""

import importlib.metadata
import importlib.util
import warnings

GROUP = "tenon.plugins"


def plugin_folders() -> list[str]:
    """The folder of each package that an entry point names. That package is not imported."""
    folders: list[str] = []
    for point in sorted(importlib.metadata.entry_points(group=GROUP), key=lambda p: p.name):
        try:
            spec = importlib.util.find_spec(point.value)
            if spec is None or not spec.submodule_search_locations:
                raise ModuleNotFoundError(f"{point.value} is not a package")
        except (
            Exception
        ) as error:  # Finding a subpackage runs its parent, which may raise anything.
            warnings.warn(f"the Tenon plugin {point.name} is skipped: {error}", stacklevel=2)
        else:
            folders += spec.submodule_search_locations
    return folders
