import pytest
import tenon_ctypes as tn


@pytest.fixture(scope="session")
def runtime():
    return tn.Runtime()


@pytest.fixture(scope="session")
def run(runtime):
    """Loads a model and runs it once on `reference`."""
    return lambda model, inputs=(), **options: (
        runtime.load(model, **options).compile(devices="reference", threads=1).run(inputs)
    )


@pytest.fixture(scope="session")
def refused(runtime):
    """Checks that loading fails with `code` and each of `words`, and gives the message."""

    def check(model, *words, code=tn.INVALID, **options):
        with pytest.raises(tn.Error) as caught:
            runtime.load(model, **options)
        message = str(caught.value)
        assert [word for word in words if word not in message] == [], message
        assert caught.value.code == code, message
        return message

    return check
