"""For tests of a device that needs a driver."""

import functools

import oracle

import tenon


@functools.cache
def runtime_with(device):
    """A runtime with no compile cache. Without the device, the test is skipped or fails."""
    runtime = tenon.Runtime(cache_dir="")
    try:
        runtime.ops(device)
    except tenon.Error as error:
        oracle.missing(str(error))
    return runtime
