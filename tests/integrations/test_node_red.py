"""The example flow in a real Node-RED. To run it, set ROWKEEP_TEST_NODE_RED to the `node-red` program."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import rowkeep
from tests.integrations.programs import EXAMPLES, free_port, http_client, opted_in, running
from tests.support.servers import running_server

SETTINGS = {
    "uiHost": "127.0.0.1",
    "httpAdminRoot": False,
    "diagnostics": {"enabled": False},
    "telemetry": {"enabled": False, "updateNotification": False},
    "externalModules": {"autoInstall": False, "palette": {"allowInstall": False}},
}


def test_each_event_is_counted_once_however_often_it_arrives(tmp_path):
    program, port = opted_in("ROWKEEP_TEST_NODE_RED"), free_port()
    (tmp_path / "settings.js").write_text(f"module.exports = {json.dumps(SETTINGS | {'uiPort': port})}")
    flow = shutil.copy(EXAMPLES / "node-red" / "count-once.json", tmp_path)
    command = [program, "--no-telemetry", "--userDir", tmp_path, "--settings", tmp_path / "settings.js", flow]
    with running_server(str(tmp_path / "state.db")) as server, rowkeep.open(tmp_path / "state.db") as db:
        token = db.create_token("node-red", ["read", "write"]).token
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "ROWKEEP_URL": server.url}
        with (
            running(command, tmp_path / "node-red.log", "Started flows", env | {"ROWKEEP_TOKEN": token}),
            http_client(base_url=f"http://127.0.0.1:{port}") as client,
            ThreadPoolExecutor(10) as pool,
        ):
            events = [{"id": f"evt/{n // 3}", "kind": "signup"} for n in range(150)]
            answers = list(pool.map(lambda event: client.post("/rowkeep-event", json=event).json(), events))
            refused = client.post("/rowkeep-event", json={"kind": "signup"})
        counter = db.store("counters").get("signup")
    assert sorted(each["count"] for each in answers if not each["duplicate"]) == list(range(1, 51))
    assert (counter.data, counter.written_by.workflow) == ({"count": 50}, "rowkeep-flow")
    assert refused.status_code == 400
    assert "key" in refused.json()["error"]
