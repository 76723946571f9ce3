"""Schemathesis loads this, in its own environment."""

import schemathesis


@schemathesis.hook
def before_call(context, case, **options):
    """No request carries an address to call, or waits for long."""
    if isinstance(case.body, dict):
        case.body.pop("url", None)
        if case.body.get("wait"):
            case.body["wait"] = 0.01
