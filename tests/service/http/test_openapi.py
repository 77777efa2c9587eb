"""What generators of clients rely on. `make check-clients` runs the generators themselves."""

import re

from tests.support.api import ROOT, as_csv, ok, two_clusters

READ_BY_GENERATORS = {"application/json", "application/octet-stream", "multipart/form-data"}


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from objects(part)


def test_the_document_has_nothing_that_generators_misread(api):
    document = api.get("/openapi.json")
    schemas = document["components"]["schemas"]
    operations = [each for path in document["paths"].values() for each in path.values()]
    configured = re.findall(
        r"^  (\S+): application/octet-stream$",
        (ROOT / "docs/reference/clients.md").read_text(),
        re.MULTILINE,
    )

    def resolved(schema):
        for part in objects(schema):
            yield part
            if "$ref" in part:
                yield from resolved(schemas[part["$ref"].rpartition("/")[2]])

    assert len({operation["operationId"] for operation in operations}) == len(operations) > 60
    for operation in operations:
        name = operation["operationId"]
        for media_type, media in operation.get("requestBody", {}).get("content", {}).items():
            assert media_type in {*READ_BY_GENERATORS, *configured}, name
            # Python picks among several bodies by their classes.
            assert media_type != "application/json" or "$ref" in media["schema"], name
            for part in resolved(media["schema"]):
                assert not {"default", "patternProperties"} & part.keys(), name
                # TypeScript would let it hold nothing.
                if part.get("type") == "object":
                    assert part.get("properties") or part.get("additionalProperties"), name
        for response in operation["responses"].values():
            assert all(media["schema"] for media in response.get("content", {}).values()), name
        for parameter in operation.get("parameters", ()):
            assert parameter["in"] != "header" or "type" in parameter["schema"], name
    assert '`"auto"`' in schemas["NewJob"]["properties"]["method"]["description"]


def test_rows_are_taken_as_generated_clients_send_them_and_bare(api):
    api.create(two_clusters())
    version, row = api.train(), {"x0": 4, "x1": 3.5}
    expected = api.predict(version, [row])

    for body in (
        {"json": [row]},
        {"json": row},
        {"content": as_csv([row]), "headers": {"content-type": "application/octet-stream"}},
        {
            "files": {"file": ("rows", as_csv([row]))},
            "headers": {"content-type": "multipart/form-data; boundary=+++"},
        },
    ):
        assert ok(api.http.post(f"{version}/predict", **body))["predictions"] == expected


def test_the_reference_begins_with_the_main_routes_in_order_and_each_has_examples(api):
    document = api.get("/openapi.json")
    operations = [each for path in document["paths"].values() for each in path.values()]
    sections = [section["name"] for section in document["tags"]]

    main = [each for each in operations if sections[0] in each["tags"]]

    assert {tag for each in operations for tag in each["tags"]} == set(sections)
    assert [each["operationId"] for each in main[::4]] == [
        "create_dataset",
        "get_version",
        "predict",
    ]
    for operation in main:
        answer = operation["responses"][min(operation["responses"])]
        for body in filter(None, [answer, operation.get("requestBody")]):
            assert body["content"]["application/json"]["example"], operation["operationId"]
