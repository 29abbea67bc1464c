"""Checks the description against the routes in the source, and against the server's answers."""

import json
import re
from http.client import HTTPConnection
from pathlib import Path

from jsonschema import validate
from openapi_spec_validator import validate as validate_description
from speech import ADDRESS, FOLDER, KEY

UPGRADE = {
    "Connection": "upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
AUDIO = (FOLDER / "speech.webm").read_bytes()


def form(**fields: bytes) -> tuple[str, bytes]:
    head = b'--cut\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
    parts = (head % (name.encode(), value) for name, value in fields.items())
    return "multipart/form-data; boundary=cut", b"".join(parts) + b"--cut--\r\n"


# Requests that must succeed. Any other route gets one without a body.
BODIES = {
    "/v1/audio/transcriptions": [
        form(file=AUDIO, response_format=b"verbose_json", timestamp_granularities=b"word"),
        form(file=AUDIO, response_format=b"vtt"),
        form(file=AUDIO, stream=b"true"),
    ],
    "/v1/listen": [("audio/webm", AUDIO)],
    "/v1/rooms/{name}/corrections": [
        ("application/json", b'{"recording": "a", "speaker": "S1", "name": "Ana"}')
    ],
    "/v1/subtitles": [("application/json", b'{"format": "srt", "duration": 1, "segments": []}')],
}


def request(method: str, path: str, headers: dict[str, str], body: bytes = b"") -> tuple:
    connection = HTTPConnection(ADDRESS)
    connection.request(method, path.replace("{name}", "a"), body, headers)
    response = connection.getresponse()
    return response.status, response.headers, b"" if response.status == 101 else response.read()


def check(operation: dict, status: int, headers: object, body: bytes) -> None:
    responses = operation["responses"]
    response = responses.get(str(status)) or responses["default"]
    if "$ref" in response:
        response = description["components"]["responses"][response["$ref"].rsplit("/")[-1]]
    assert all(name in headers for name in response.get("headers", [])), headers
    if status not in (101, 204):
        kind = headers.get_content_type()
        value = json.loads(body) if kind == "application/json" else body.decode()
        validate(
            value, response["content"][kind]["schema"] | {"components": description["components"]}
        )


description = json.loads(request("GET", "/openapi.json", {})[2])
validate_description(description)
source = "".join(path.read_text() for path in Path("src/server").rglob("*.rs"))
routes = {path.replace("*", "") for path in re.findall(r'\.route\(\s*"([^"]+)"', source)}
# The caption page's own routes are not for other programs.
routes = {path for path in routes if not path.startswith("/page/")}
assert routes | {"/"} == set(description["paths"]), routes ^ set(description["paths"])

for path, operations in description["paths"].items():
    for method in ("get", "post", "delete"):
        if not (operation := operations.get(method)):
            assert request(method.upper(), path, {})[0] == 405, (method, path)
            continue
        upgrade = UPGRADE if "101" in operation["responses"] else {}
        for kind, body in BODIES.get(path if method == "post" else "", [("text/plain", b"")]):
            headers = upgrade | {"Authorization": f"Bearer {KEY}", "Content-Type": kind}
            answer = request(method.upper(), path, headers, body)
            expected = 101 if upgrade else 204 if method == "delete" else 200
            assert answer[0] == expected, (method, path, answer)
            check(operation, *answer)
        answer = request(method.upper(), path, upgrade)
        is_open = operation.get("security") == [] or "first message" in operation.get(
            "description", ""
        )
        assert (answer[0] != 401) == is_open, (method, path, answer)
        check(operation, *answer)
