import pytest
from small_models import run_program

import tenon


@pytest.fixture(scope="session")
def run():
    """Loads a model and runs it once on `reference`."""
    return lambda model, inputs=(), **options: run_program(
        tenon.load(model, **options).compile("reference", threads=1), inputs
    )


@pytest.fixture(scope="session")
def refused():
    """Checks that loading fails with `error` and each of `words`, and gives the message."""

    def check(model, *words, error=tenon.InvalidError, **options):
        with pytest.raises(error) as caught:
            tenon.load(model, **options)
        message = str(caught.value)
        assert [word for word in words if word not in message] == [], message
        return message

    return check
