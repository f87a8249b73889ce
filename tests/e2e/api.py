"""A client of the coordinator's HTTP API, which holds every answer against the OpenAPI description."""
import copy
import http.client
import json
import re
from collections import namedtuple
from urllib.parse import urlsplit

from support import PATIENCE_S, ROOT

DESCRIPTION = json.loads((ROOT / "coordinator/http/openapi.json").read_text())
OPERATIONS = [(method.upper(), path) for path, methods in DESCRIPTION["paths"].items() for method in methods]
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": (int, float),
         "boolean": bool}

Answer = namedtuple("Answer", "status headers body")


def assert_conforms(value, schema, place):
    if "$ref" in schema:
        schema = DESCRIPTION["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if value is None and schema.get("nullable"):
        return
    assert isinstance(value, TYPES[schema["type"]]) and value in schema.get("enum", [value]), (place, value)
    for item in value if isinstance(value, list) else ():
        assert_conforms(item, schema["items"], place)
    if isinstance(value, dict):
        assert set(schema.get("required", ())) <= set(value), (place, value)
        for name, member in value.items():
            if described := schema.get("properties", {}).get(name, schema.get("additionalProperties")):
                assert_conforms(member, described, f"{place}.{name}")


def schema_of_answer(method, path):
    [pattern] = [pattern for pattern in DESCRIPTION["paths"]
                 if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), urlsplit(path).path)]
    answer = DESCRIPTION["paths"][pattern][method.lower()]["responses"]["200"]
    return answer["content"]["application/json"]["schema"]


class Api:
    """Has the token that `spate dashboard` gives for these words. Paths without a slash in front are in
    /api/v1: Api(cluster, "--viewer").get("workers")"""

    def __init__(self, cluster, *words, tls=None, **options):
        granted = cluster.json("dashboard", *words, **options)
        self.url, self.token, self.tls = urlsplit(granted["url"]), granted["token"], tls

    def with_token(self, token):
        other = copy.copy(self)
        other.token = token
        return other

    def send(self, method, path, body=None, headers=None):
        """Returns the connection, to `receive` from."""
        if self.tls:
            connection = http.client.HTTPSConnection(self.url.netloc, timeout=PATIENCE_S, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.url.netloc, timeout=PATIENCE_S)
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request(method, path if path.startswith("/") else f"/api/v1/{path}",
                           json.dumps(body) if isinstance(body, dict) else body,
                           {**credentials, **(headers or {})})
        return connection

    @staticmethod
    def receive(connection):
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        connection.close()
        return answer

    def raw(self, *request, **options):
        return self.receive(self.send(*request, **options))

    def call(self, method, path, body=None, status=200, **options):
        """The answer's JSON, or the message of a refusal."""
        answer = self.raw(method, path, body, **options)
        assert answer.status == status, (method, path, answer.body)
        assert answer.headers["Content-Type"] == "application/json"
        value = json.loads(answer.body)
        if status != 200:
            return value["error"]
        assert_conforms(value, schema_of_answer(method, path if path.startswith("/") else f"/api/v1/{path}"),
                        path)
        return value

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)
