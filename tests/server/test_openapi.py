import importlib
import re
import subprocess
import sys

import httpx2
import jsonschema_rs
import pytest
from openapi_spec_validator import validate

from rowkeep.model.operations import OPERATIONS


@pytest.fixture(scope="module")
def document(served):
    return httpx2.get(f"{served.url}/openapi.json", timeout=90).json()


def test_the_document_validates_and_has_every_operation(document):
    validate(document)
    names = {each["operationId"] for item in document["paths"].values() for each in item.values()}
    assert names > {*OPERATIONS, "rest_put", "events"}


def test_every_documented_route_exists_and_needs_a_token_if_it_says_so(document, served):
    with httpx2.Client(base_url=served.url, timeout=90) as client:
        for path, item in document["paths"].items():
            for method, operation in item.items():
                status = client.request(method, re.sub(r"{\w+}", "x", path)).status_code
                assert status == (200 if operation.get("security") == [] else 401), (method, path)


def test_answers_fit_their_documented_schemas(document, http):
    for name, body in {"increment": {"key": "a", "field": "n"}, "list": {}, "changes": {}, "get": {}}.items():
        response = http.post(f"/v1/stores/things/{name}", json=body)
        responses = document["paths"][f"/v1/stores/{{store}}/{name}"]["post"]["responses"]
        content = responses.get(str(response.status_code), responses["default"])["content"]
        schema = content[response.headers["content-type"]]["schema"] | {"components": document["components"]}
        assert jsonschema_rs.is_valid(schema, response.json())


def test_a_generated_client_can_put_get_and_list(served, token, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--meta=none", "--config=config.json", "--output-path=generated", "--fail-on-warning"]
    command = [sys.executable, "-m", "openapi_python_client", "generate", f"--url={served.url}/openapi.json"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("generated.models")

    def call(name, *path, **arguments):
        return importlib.import_module(f"generated.api.{name}").sync(*path, client=client, **arguments)

    with importlib.import_module("generated").AuthenticatedClient(served.url, token) as client:
        assert call("rows.put", "things", body=models.PutArguments(key="a", data={"n": 1}, ttl="1h")).created
        assert call("rest.rest_put", "things", "b/c", body=[2], tag=["x"]).row.tags == ["x"]
        assert call("rows.get", "things", body=models.GetArguments(key="a")).row.data == {"n": 1}
        assert call("rest.rest_get", "things", "b/c").data == [2]
        assert [row.key for row in call("rows.list_", "things").rows] == ["a", "b/c"]
        assert [row.key for row in call("rest.rest_list", "things", tag=["x"]).rows] == ["b/c"]


def test_the_reference_page_shows_every_route_and_loads_nothing(document, served):
    page = httpx2.get(f"{served.url}/docs", timeout=90).text
    assert all(path in page for path in document["paths"])
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r'id="(\w+)"', page))
    assert not re.search(r"<script|<link|src=|https?://", page)
