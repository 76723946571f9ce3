"""Every limit, just inside and far outside, in a process whose memory and processor time are capped."""

import sys

import pytest

from tests.support.extremes import LIMITS, try_limit
from tests.support.killing import in_a_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_admits_what_is_inside_and_refuses_what_is_far_outside(shared_target, workspace, name):
    inside, (code, message) = in_a_process(try_limit, shared_target, workspace, name)
    assert inside is None
    assert code in ("invalid", "too_large", "limit"), message
    assert len(message) < 500
