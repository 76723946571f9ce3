"""A real n8n with the example workflows imported: on loopback, and calling nobody else."""

import json
import os
import subprocess
from contextlib import contextmanager

from tests.integrations.programs import eventually, free_port, http_client, running

LOGIN = ("rowkeep", "test-password")

_SWITCHED_OFF = (
    "DIAGNOSTICS VERSION_NOTIFICATIONS VERSION_NOTIFICATIONS_WHATS_NEW TEMPLATES DYNAMIC_BANNERS "
    "PERSONALIZATION HIRING_BANNER COMMUNITY_PACKAGES VERIFIED_PACKAGES LICENSE_AUTO_RENEW PYTHON"
)


def _environment(folder, port):
    return {f"N8N_{feature}_ENABLED": "false" for feature in _SWITCHED_OFF.split()} | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "N8N_USER_FOLDER": str(folder),
        "N8N_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_PORT": str(port),
        "N8N_RUNNERS_BROKER_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_RUNNERS_BROKER_PORT": str(free_port()),
        "N8N_DISABLED_MODULES": "community-packages,mcp-registry,instance-ai,otel,insights",
    }


def _credentials(token):
    user, password = LOGIN
    return [
        {"id": "rowkeepToken", "name": "Rowkeep token", "type": "httpBearerAuth", "data": {"token": token}},
        {
            "id": "rowkeepWebhooks",
            "name": "Rowkeep webhooks",
            "type": "httpBasicAuth",
            "data": {"user": user, "password": password},
        },
    ]


@contextmanager
def running_n8n(program, folder, workflows, token):
    """Gives an HTTP client whose base URL is that of the workflows' webhooks."""
    port = free_port()
    env = _environment(folder, port)

    def command(*arguments):
        done = subprocess.run([program, *arguments], env=env, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    for kind, content in (("credentials", _credentials(token)), ("workflow", workflows)):
        (folder / f"{kind}.json").write_text(json.dumps(content))
        command(f"import:{kind}", f"--input={kind}.json")
    for workflow in workflows:
        command("publish:workflow", f"--id={workflow['id']}")
    with (
        running([program, "start"], folder / "n8n.log", "Editor is now accessible", env),
        http_client(base_url=f"http://127.0.0.1:{port}/webhook/", auth=LOGIN) as client,
    ):
        nodes = [node for workflow in workflows for node in workflow["nodes"] if "webhookId" in node]
        paths = [node["parameters"]["path"] for node in nodes]
        # A webhook that is live asks for the password, and so runs nothing.
        eventually(lambda: all(client.post(path, auth=None).status_code == 401 for path in paths))
        yield client
