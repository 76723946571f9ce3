"""The command that runs or checks a flow."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.calls import call
from rowkeep.cli.options import HERE, Place, read_json
from rowkeep.cli.output import print_error, show
from rowkeep.client.files import read_text
from rowkeep.model.errors import Invalid, error_class
from rowkeep.model.operations.runs import RunFlow


def run(
    flow: Annotated[Path, Parameter(help="A YAML or JSON file.")],
    /,
    *,
    input: Annotated[str, Parameter(allow_leading_hyphen=True)] = "{}",
    check: bool = False,
    place: Place = HERE,
) -> int:
    """Run a flow. Exits with 1 if it is not valid, or if it fails.

    Parameters
    ----------
    input
        The run's variables and payload: a JSON object, @FILE, or - for standard input.
    check
        Only check the flow. No step runs, and no database is opened.
    """
    text = read_text(flow)
    if check:
        from rowkeep.flows import load_flow

        show({"valid": True, "nodes": len(load_flow(text, flow.name).nodes)})
        return 0
    given = read_json(input, "--input")
    if not isinstance(given, dict):
        raise Invalid("""--input must be a JSON object, such as '{"userId": 7}'""")
    result = call(RunFlow, place, flow=text, input=given, file=flow.name)
    show(result, table="steps", columns=("node", "type", "exit", "count", "duration_ms"))
    if error := result.error:
        print_error(error_class(error.code)(f"{flow.name}: node {error.node}: {error.message}"))
    return 1 if error else 0
