import shutil
import subprocess

import pytest

import rowkeep
from rowkeep.model.errors import Unavailable
from tests.support.postgres import UNPRIVILEGED, missing, running_cluster


def make_certificate(folder, name):
    command = [shutil.which("openssl") or missing("OpenSSL"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, **UNPRIVILEGED)
    return folder / f"{name}.crt"


def test_big_rows_cross_a_verified_connection_and_another_certificate_is_refused():
    with running_cluster() as cluster:
        cluster.stop("fast")
        right, wrong = (make_certificate(cluster.data, name) for name in ("server", "other"))
        cluster.configure(ssl="on")
        cluster.start()
        url = f"{cluster.url()}?sslmode=verify-full&sslrootcert="
        with rowkeep.open(f"{url}{right}") as db:
            for size in (10, 20_000, 4_000_000):
                db.store("things").put("k", {"text": "x" * size})
                assert db.store("things").get("k").data == {"text": "x" * size}
        with pytest.raises(Unavailable, match="certificate"):
            rowkeep.open(f"{url}{wrong}")
