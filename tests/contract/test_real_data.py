"""The ISO 3166-2 subdivisions that pycountry ships, passed between two processes and curl."""

import json
import subprocess
import sys
from pathlib import Path

import pycountry

from tests.support.expecting import keys_of, refused

SOURCE = Path(pycountry.DATABASE_DIR) / "iso3166-2.json"
LOAD = """
import itertools, json, pathlib, sys, rowkeep
target, workspace, source = sys.argv[1:]
text = {"type": "string", "minLength": 1}
schema = {
    "required": ["code", "name", "type"],
    "properties": {"code": {"pattern": "^[A-Z]{2}-"}, "name": text, "type": text, "parent": text},
}
with rowkeep.open(target, workspace=workspace) as db:
    db.create_store("places", schema=schema, indexes=["type"])
    for places in itertools.batched(json.loads(pathlib.Path(source).read_bytes())["3166-2"], 1000):
        assert db.acting_as(run="load").transaction([
            {"op": "put", "store": "places", "key": place["code"], "data": place, "tags": [place["code"][:2]]}
            for place in places
        ])
"""


def test_subdivisions_loaded_by_one_process_are_merged_filtered_and_paged_by_others(
    shared_target, workspace, direct, server
):
    subprocess.run([sys.executable, "-c", LOAD, shared_target, workspace, SOURCE], check=True)
    places = {place["code"]: place for place in json.loads(SOURCE.read_bytes())["3166-2"]}
    store = direct.store("places")
    assert len(places) > 5_000
    assert {row.key: row.data for row in store.scan()} == places

    def codes(keep):
        return sorted(code for code, place in places.items() if keep(place))

    accented = codes(lambda place: "ö" in place["name"])
    assert keys_of(store.scan(where={"name": {"$contains": "ö"}}, limit=7)) == accented
    for code in accented:
        store.merge(code, {"notes": {"umlaut": True}})
    with refused("schema_violation", "name"):
        store.merge("US-OR", {"name": ""})

    token = direct.create_token("curl", ["read", "write"]).token

    def curl(operation, **arguments):
        command = ["curl", "-sS", "--fail", "--noproxy", "*", "-H", f"Authorization: Bearer {token}"]
        command += ["--json", json.dumps(arguments), f"{server.url}/v1/stores/places/{operation}"]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    assert curl("list", where={"notes.umlaut": True}, count=True)["total"] == len(accented)
    assert curl("get", key="US-OR")["row"]["written_by"]["run"] == "load"
    curl("merge", key="US-OR", data={"seat": "Salem"})
    assert store.get("US-OR").data == places["US-OR"] | {"seat": "Salem"}

    query = {"where": {"type": "Province"}, "sort": "-name", "limit": 250}
    pages = [curl("list", **query)]
    while cursor := pages[-1]["cursor"]:
        pages.append(curl("list", **query, cursor=cursor))
    provinces = codes(lambda place: place["type"] == "Province")
    provinces.sort(key=lambda code: places[code]["name"], reverse=True)
    assert [row["key"] for page in pages for row in page["rows"]] == provinces
