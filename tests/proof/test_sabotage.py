"""With a safeguard taken out, the proof that covers it fails. test_model.py does the same for expiry."""

import pytest

from tests.support import matrix, sabotage
from tests.support.killing import in_a_process


def test_racing_clients_notice_a_missing_write_lock(target):
    assert in_a_process(sabotage.race, target, "sound", None) == []
    # A race is a matter of luck, so it has several tries.
    assert any(in_a_process(sabotage.race, target, f"w{n}", sabotage.remove_write_lock) for n in range(20))


@pytest.mark.parametrize(
    ("damage", "holder", "complaint"),
    [
        (
            sabotage.remove_scope_check,
            matrix.Holder(("write",)),
            "get with write here got None, not forbidden",
        ),
        (sabotage.remove_store_check, matrix.Holder(("admin",), "in another store"), "get on store:"),
    ],
)
def test_the_matrix_notices_a_missing_check(target, secret_key, receiver, damage, holder, complaint):
    with pytest.raises(AssertionError, match=complaint):
        in_a_process(sabotage.try_a_token, target, secret_key, receiver.url, damage, holder)
