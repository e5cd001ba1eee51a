"""The comparison notices what would break a user, and lets additions pass."""

from typing import Annotated, Literal

import pytest
import typer
from fastapi import FastAPI
from pydantic import create_model

from tests.released import http_api
from tests.released.command_line import describe_command
from tests.released.compare import losses
from tests.released.python_api import describe_function

FIELDS = {"age": (int, ...), "sex": (Literal["f", "m"], "f")}


def service(request=FIELDS, reply=FIELDS, path="/ask", reply_name="Reply", **route):
    def ask(body: create_model("Request", **request)) -> create_model(reply_name, **reply): ...

    app = FastAPI()
    app.post(path, **route)(ask)
    return http_api.operations(app.openapi(), lambda name: name != "hidden")


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ({"path": "/tell"}, "POST /ask: is gone"),
        ({"status_code": 201}, "POST /ask > gives > 200: is gone"),
        ({"request": FIELDS | {"ward": (str, ...)}}, "POST /ask > required: now includes 'ward'"),
        (
            {"request": FIELDS | {"sex": (Literal["f", "x"], "f")}},
            """POST /ask > takes > sex: has lost "'m'\"""",
        ),
        ({"reply": {"age": (int, ...)}}, "POST /ask > gives > 200 > sex: is gone"),
        (
            {"reply": FIELDS | {"age": (int | None, ...)}},
            "POST /ask > gives > 200 > age: was 'integer', and is 'integer | null'",
        ),
    ],
)
def test_a_change_that_breaks_a_client_is_named(change, loss):
    assert loss in losses(service(), service(**change))


def test_what_the_manual_does_not_show_is_free_to_change():
    before = service(reply=FIELDS | {"hidden": (int, ...)})
    assert losses(before, service(reply_name="Answer", name="tell")) == []


def test_requests_may_take_more_and_replies_may_say_more():
    sex = {"sex": (Literal["f", "m", "x"], "f")}
    request = sex | {"age": (int | None, None), "ward": (str, "")}
    assert losses(service(), service(request, FIELDS | sex | {"ward": (str, ...)})) == []


@pytest.mark.parametrize(
    ("function", "breaks"),
    [
        (lambda path, strict=False, more=None, *, other=1: None, False),
        (lambda path=None, strict=False: None, False),
        (lambda file, strict=False: None, True),
        (lambda path, more=None, strict=False: None, True),
        (lambda path, *, strict=False: None, True),
        (lambda path, strict=True: None, True),
        (lambda path, strict=False, *, other: None, True),
    ],
)
def test_a_signature_may_only_gain_optional_parameters_at_its_end(function, breaks):
    released = describe_function(lambda path, strict=False: None)
    assert bool(losses(released, describe_function(function))) == breaks


def test_a_command_may_gain_a_flag_but_not_lose_or_demand_one():
    def described(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return describe_command(typer.main.get_command(app), lambda name: True)

    def released(data: str, seed: int = 0): ...
    def extended(table: str, seed: int = 0, jobs: int = 1): ...
    def broken(data: str, out: Annotated[str, typer.Option()]): ...

    assert losses(described(released), described(extended)) == []
    assert losses(described(released), described(broken)) == [
        "inputs > --seed: is gone",
        "required: now includes '--out'",
    ]
