"""Commands for the secret key."""

import sys
from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.options import HERE, Place
from rowkeep.cli.output import show
from rowkeep.client.local import open_engine
from rowkeep.engine import resealing, secret_key


def generate_key() -> None:
    """Print a new secret key, for ROWKEEP_SECRET_KEY."""
    print(secret_key.generate_key())


def rotate_key(
    *,
    new_key: Annotated[
        str | None, Parameter(env_var="ROWKEEP_NEW_SECRET_KEY", allow_leading_hyphen=True)
    ] = None,
    place: Place = HERE,
) -> None:
    """Move the database to a new secret key, and encrypt every secret afresh. If interrupted, run it again.

    Parameters
    ----------
    new_key
        Needed if the old key comes from ROWKEEP_SECRET_KEY. A key file gets a new one by itself.
    """
    with open_engine(place.direct_target("rotate-key")) as engine:
        resealing.rotate_key(engine.core, new_key)
        file = engine.core.keyring.secret_key.file
    show({"rotated": True, "key_file": file and str(file)})
    if not file:
        print(f"Now set {secret_key.VARIABLE} to the new key, wherever it is set.", file=sys.stderr)
