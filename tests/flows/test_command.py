import json

import pytest

from rowkeep.cli import main
from tests.flows.building import EXAMPLES

RATE_LIMIT = EXAMPLES / "rate-limit.yaml"


@pytest.fixture
def rowkeep_run(tmp_path, capsys):
    def run(*arguments):
        status = main(["run", *map(str, arguments), "--db", str(tmp_path / "state.db")])
        out, err = capsys.readouterr()
        return status, out and json.loads(out), err

    return run


def test_a_flow_runs_with_input_from_an_argument_or_a_file(rowkeep_run, tmp_path):
    (tmp_path / "in.json").write_text('{"userId": 7}', encoding="utf-8-sig")
    for count, given in enumerate(['{"userId": 7}', f"@{tmp_path / 'in.json'}"], 1):
        status, result, _ = rowkeep_run(RATE_LIMIT, "--input", given)
        assert (status, result["variables"]["requestCount"]) == (0, count)


def test_a_failed_run_prints_its_result_and_exits_with_1(rowkeep_run):
    status, result, err = rowkeep_run(RATE_LIMIT)
    assert (status, result["status"]) == (1, "failed")
    assert "rate-limit.yaml: node count: userId is missing" in err


def test_check_opens_no_database(rowkeep_run, tmp_path):
    assert rowkeep_run(RATE_LIMIT, "--check")[:2] == (0, {"valid": True, "nodes": 5})
    (tmp_path / "bad.yaml").write_text("nodes:\n  a:\n    type: nope\n")
    status, _, err = rowkeep_run(tmp_path / "bad.yaml", "--check")
    assert (status, "bad.yaml:3: nodes.a.type: unknown type 'nope'" in err) == (1, True)
    assert not (tmp_path / "state.db").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.yaml"], "cannot read"),
        ([RATE_LIMIT, "--input", "[1]"], "a JSON object"),
        ([RATE_LIMIT, "--input", "{"], "not valid JSON"),
    ],
)
def test_bad_arguments_get_their_cause(rowkeep_run, arguments, cause):
    status, _, err = rowkeep_run(*arguments)
    assert (status, cause in err) == (1, True)
