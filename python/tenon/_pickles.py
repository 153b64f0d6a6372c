"""The version that each of Tenon's pickles carries."""

from tenon._errors import UnsupportedError

VERSION = 1


def check_version(version: int) -> None:
    """Refuses a pickle that another Tenon wrote in another form."""
    if version != VERSION:
        raise UnsupportedError(f"the pickle has version {version}, and this Tenon reads {VERSION}")
