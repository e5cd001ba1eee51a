"""Requests that share one pass over the model each get their own answer, and their own fault."""

import asyncio

import httpx
import pytest

from tests.core.advice.test_advice_together import leaves
from tests.support.cohorts import clinic_model
from tests.support.server import Server
from tests.support.service import command
from workup.advice import Case, advise, advise_each
from workup.catalogue import Reading
from workup_service.storage import shared_advice

ADVICE = ("status", "probabilities", "next", "diagnosis", "explanation", "warnings", "cost")


def case(enzyme):
    return Case({"age": Reading(50), "enzyme": Reading(enzyme)})


@pytest.fixture
def passes(monkeypatch):
    """How many patients each pass had."""
    sizes = []

    def counted(model, cases, price):
        sizes.append(len(cases))
        return advise_each(model, cases, price)

    monkeypatch.setattr(shared_advice, "advise_each", counted)
    return sizes


def advised_together(cases, cancelled=()):
    async def run():
        shared = shared_advice.SharedAdvice()
        works = [lambda adviser, one=one: adviser(clinic_model(), one, 300) for one in cases]
        tasks = [asyncio.create_task(shared.run(work)) for work in works]
        await asyncio.sleep(0)
        for number in cancelled:
            tasks[number].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(run())


def is_answer_to(answer, one):
    alone = advise(clinic_model(), one, 300)
    return leaves(answer.model_dump()) == pytest.approx(leaves(alone.model_dump()), abs=1e-11)


def test_patients_share_a_pass_if_they_can(passes):
    cases = [*map(case, range(60, 100)), Case(budget=5), Case(budget=50)]
    assert all(map(is_answer_to, advised_together(cases), cases))
    assert passes == [32, 8, 2]


def test_one_patients_fault_or_departure_reaches_nobody_else(passes):
    cases = [case(60), Case({"no such finding": Reading(1)}), case(80), case(120)]
    first, faulty, gone, last = advised_together(cases, cancelled=[2])
    assert isinstance(faulty, KeyError) and isinstance(gone, asyncio.CancelledError)
    assert is_answer_to(first, cases[0]) and is_answer_to(last, cases[3])
    assert passes == [4]


def test_a_crowd_gets_what_each_would_alone(described_models, database_url, monkeypatch, capsys):
    async def work_up(http, number):
        terms = {"error_price": (300, 3000)[number % 2], "budget": (None, 40, 90)[number % 3]}
        session = (await http.post("/sessions", json=terms)).json()
        answers = []
        for found in ({"age": 20 + number}, {"enzyme": 50 + 3 * number}, {"marker": number / 4}):
            path = f"/sessions/{session['id']}/observe"
            reply = (await http.post(path, json={"observations": found})).json()
            answers.append({name: reply[name] for name in ADVICE})
        return leaves(answers)

    async def run(url):
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:
            crowd = await asyncio.gather(*(work_up(http, number) for number in range(36)))
            for number, answers in enumerate(crowd):
                assert answers == pytest.approx(await work_up(http, number), abs=1e-11)

    with Server(described_models, database_url) as server:
        asyncio.run(run(server.url))
    code, said, _ = command(monkeypatch, capsys, "audit", "verify", "--database", database_url)
    assert code == 0, said
