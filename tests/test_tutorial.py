"""The tutorial, step by step as it is written, with a real store and a real server."""

import json
import re
import shlex

import pytest
import requests

from tests.samples import ROOT, server

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
STEPS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S)


def words(start):
    (command,) = [code for language, code in STEPS if language == "sh" and code.startswith(start)]
    return shlex.split(command)


def headlines(printed):
    return {re.sub(r"\d[\d.]*%?", "N", line) for line in re.findall(r"^([^:\n]+): ", printed, re.M)}


def test_a_table_becomes_a_served_decision(cli, store):
    names, printed = {}, ""
    for language, code in STEPS:
        if language == "python":
            exec(code, names)
        elif code.startswith("ipr-mlflow"):
            printed += cli(*shlex.split(code)[1:])

    shown = next(code for language, code in STEPS if language == "text")
    assert "N of rows can skip review" in headlines(shown) <= headlines(printed)
    scored = names["scored"]
    assert scored["accept"].tolist()[:2] == [True, False]
    assert scored["reasons"][1].startswith("weather = snow")
    assert scored["unfamiliar"].tolist() == [False, False, True]
    assert "distance_km" in scored["unfamiliar_reason"][2]

    *serve, _, port = words("mlflow models serve")
    _, url, *_, body = words("curl")
    with server(*serve) as address:
        url = url.replace(f"127.0.0.1:{port}", address)
        (answer,) = requests.post(url, json=json.loads(body)).json()["predictions"]
    assert list(answer) == list(json.loads(dict(STEPS)["json"])["predictions"][0])
    assert answer["accept"] is False
    assert answer["upper"] == pytest.approx(scored["upper"][1], abs=0.01)
