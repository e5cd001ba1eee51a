"""Put each session's results on one timeline, and give answers that are no diagnosis their status.

It converts the JSON of releases 0.1.0 and 0.2.0 as plain data, so that it does the same whatever
becomes of the application's classes. Each session keeps its answer and the results behind it. An
open one is advised again at its first read, from every result that stands.
"""

import json
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

# Release 0.1.0 kept only the value that was sent, and only the catalogue can convert it.
from workup.catalogue import Catalogue, parse_catalogue, read_quantity
from workup.errors import FindingError

revision = "0005"
down_revision = "0004"

Json = dict[str, Any]

_BATCH = 200
_SOURCES = {"Patient": "patient_details", "Patient/birth-sex": "birth_sex"}
_TIME = sa.DateTime(timezone=True)

_sessions = sa.table(
    "sessions",
    *map(sa.column, ("id", "state", "status", "urgency", "needs_decision", "search_text")),
    sa.column("advice_until", _TIME),
    sa.column("waiting_since", _TIME),
)
_events = sa.table("events", *map(sa.column, ("session_id", "revision", "document")))
_calls = sa.table("cds_calls", sa.column("id"), sa.column("document", sa.JSON))
_models = sa.table("model_versions", sa.column("version"), sa.column("catalogue", sa.LargeBinary))


def upgrade() -> None:
    op.add_column("sessions", sa.Column("advice_until", _TIME))
    op.add_column("sessions", sa.Column("waiting_since", _TIME))
    connection = op.get_bind()

    @cache
    def catalogue_of(version: str) -> Catalogue:
        stored = sa.select(_models.c.catalogue).where(_models.c.version == version)
        return parse_catalogue(json.loads(connection.execute(stored).scalar_one()))

    batch, last = sa.select(_sessions).order_by(_sessions.c.id).limit(_BATCH), ""
    while rows := connection.execute(batch.where(_sessions.c.id > last)).all():
        _convert_sessions(connection, list(rows), catalogue_of)
        last = rows[-1].id
    _convert_cards(connection)
    op.create_index("sessions_by_advice_until", "sessions", ["tenant", "advice_until"])


def _convert_sessions(
    connection: sa.Connection, rows: list[sa.Row[Any]], catalogue_of: Callable[[str], Catalogue]
) -> None:
    stored = sa.select(_events).where(_events.c.session_id.in_([row.id for row in rows]))
    in_order = connection.execute(stored.order_by(_events.c.session_id, _events.c.revision))
    histories = {id: list(group) for id, group in groupby(in_order, lambda row: row.session_id)}
    sessions, events = list[Json](), list[Json]()
    for row in rows:
        history = histories.get(row.id, [])
        try:
            session = json.loads(row.state)
            documents = [json.loads(each.document) for each in history]
            _convert(session, documents, catalogue_of)
            sessions.append(_columns(session, row))
        except (json.JSONDecodeError, KeyError):
            # A damaged record must not keep all others from use. `workup audit verify` names it.
            continue
        events += (
            {"session": row.id, "number": each.revision, "document": _text(document)}
            for each, document in zip(history, documents, strict=True)
        )
    if sessions:
        this_session = _sessions.c.id == sa.bindparam("session")
        connection.execute(_sessions.update().where(this_session), sessions)
    if events:
        this_event = (
            _events.c.session_id == sa.bindparam("session"),
            _events.c.revision == sa.bindparam("number"),
        )
        connection.execute(_events.update().where(*this_event), events)


def _convert_cards(connection: sa.Connection) -> None:
    batch, last = sa.select(_calls).order_by(_calls.c.id).limit(_BATCH), ""
    while rows := connection.execute(batch.where(_calls.c.id > last)).all():
        for id, call in rows:
            answer = (call.get("basis") or {}).get("answer")
            if answer and _mark_inconclusive(answer):
                connection.execute(_calls.update().where(_calls.c.id == id).values(document=call))
        last = rows[-1].id


def _columns(session: Json, row: sa.Row[Any]) -> Json:
    patient, is_open = session["patient"], session["closing"] is None
    names = [each["value"] for each in patient["identifiers"]] + [patient["ref"]]
    shown = "\n".join(filter(None, names)) or f"Episode {row.id[-6:]}"
    ordered = map(_instant, session.get("ordered_at", {}).values())
    updated_at = _instant(session["updated_at"])
    urgency = max(row.urgency, withdrawn := _urgency_if_withdrawn(session))
    return {
        "session": row.id,
        "state": _text(session),
        "status": session["logged_answer"]["status"] if row.status == "diagnosed" else row.status,
        "search_text": unicodedata.normalize("NFKC", shown).casefold(),
        "advice_until": updated_at if is_open else None,
        "waiting_since": min(ordered, default=updated_at) if urgency >= 2 else None,
        "urgency": urgency,
        "needs_decision": bool(row.needs_decision or withdrawn),
    }


def _urgency_if_withdrawn(session: Json) -> int:
    """A withdrawal closed these sessions, but their red flags and referrals still need someone."""
    if session.get("shadow") or (session["closing"] or {}).get("reason") != "withdrawn":
        return 0
    answer = session["logged_answer"]
    codes = {each["code"] for each in answer.get("warnings", ())}
    if "red_flag" in codes:
        return 3
    return 2 if answer["status"] == "inconclusive" or "protocol_disagrees" in codes else 0


def _convert(session: Json, events: list[Json], catalogue_of: Callable[[str], Catalogue]) -> None:
    ledger = session.setdefault("sources", {})
    sent = {}
    for name, by_key in ledger.get("results", {}).items():
        for key, series in by_key.items():
            for version in series:
                if not version.get("first_arrival"):
                    _complete(version, name, key, catalogue_of(session["version"]))
                sent[f"m{version['first_arrival']}"] = (name, key, version)
    record = _Record(sent, ledger.get("groups", []))
    for document in (session, *events):
        document["logged_answer"] = answer = document.pop("answer", None)
        if answer:
            _mark_inconclusive(answer)
    for event in events:
        event.pop("mends", None)
        event.pop("exact_times", None)
        if event.get("change"):
            record.enter(event)
    record.finish(session, [event for event in events if event.get("change")])
    for _, _, version in sent.values():
        if version.pop("overruled", False):
            # The timeline now records the clinician's rejection, so the value can be kept.
            version["value"] = (
                "not applicable" if (value := version.get("converted")) is None else value
            )
    session["advised_at"] = session["updated_at"]
    # Its first read looks for results that have aged out, and for flags among those not in use.
    session["advice_until"] = session["updated_at"] if session["closing"] is None else None


def _mark_inconclusive(answer: Json) -> bool:
    end = answer.get("diagnosis")
    if answer["status"] != "diagnosed" or not end or end["conclusive"]:
        return False
    guess = {name: end[name] for name in ("label", "title", "probability")}
    end.update(dict.fromkeys(guess), best_guess=guess)
    answer["status"] = "inconclusive"
    return True


class _Record:
    """Retraces a session's events under the old rule, which kept one result for each finding."""

    def __init__(self, sent: dict[str, tuple[str, str, Json]], groups: list[Json]) -> None:
        self.sent = sent
        self.has_withdrawals = any(
            each.get("status") in ("withdrawn", "deleted") for each in groups
        )
        # By finding: the id and the form of the result in use, and the time that it had to beat.
        self.used: dict[str, tuple[str, Json]] = {}
        self.latest: dict[str, str | None] = {}
        # By finding, the typed results that were only outranked, and so still stand.
        self.outranked: dict[str, dict[str, Json]] = {}
        self.surely_typed: set[str] = set()
        # The findings that a clinician retracted or typed over, rather than gave a new sample for.
        self.rejected: set[str] = set()

    def enter(self, event: Json) -> None:
        change, reported, effects = event["change"], dict[str, Json](), []
        for name in change.pop("retract", ()):
            id, result = self.used.pop(name, ("", {"finding": name, "source": "typed"}))
            self.outranked.pop(name, None)
            self.rejected.add(name)
            reported |= {id: result | {"status": "retracted"}} if id else {}
            effects.append({"id": id, "change": "retracted", "result": result, "fills": name})
        for place, (name, old_form) in enumerate(change.pop("results", {}).items()):
            id, result = self._read(name, old_form, event["at"], f"t{event['revision']}.{place}")
            effect = {"id": id, "change": "new", "result": result, "fills": name}
            effects.append(effect | self._place(name, id, result, reported))
        change["reported"], event["effects"] = reported, effects

    def finish(self, session: Json, steps: list[Json]) -> None:
        """The stored results are the ones in use, so that an audit still sees if events differ."""
        used: dict[str, tuple[str, Json]] = {}
        for place, (name, old_form) in enumerate(session.pop("results", {}).items()):
            stated = self._read(name, old_form, session["updated_at"], f"t0.{place}")
            logged = self.used.get(name)
            used[name] = logged if logged and _facts(logged[1]) == _facts(stated[1]) else stated
        unused = self._unused(used, is_open=session["closing"] is None)
        if steps:
            steps[-1]["change"]["reported"] |= unused
        since = _instant(session["created_at"]) - timedelta(hours=24)
        session["timeline"] = dict(used.values()) | unused
        session["row"] = {
            "used": {name: id for name, (id, _) in used.items()},
            "unused": {
                id: "before_work_up" if (time := _time(each)) and time < since else "outranked"
                for id, each in unused.items()
                if "status" not in each
            },
        }

    def _read(self, name: str, old: Json, at: str, typed_id: str) -> tuple[str, Json]:
        id = f"m{old['source']}" if old.get("source") else typed_id
        if old.get("source") is None:
            # Release 0.1.0 stored no source, so it is the version with the same value and time.
            giving = (id for id, sent in self.sent.items() if _gives(sent, name, old))
            id = max(giving, key=lambda id: int(id[1:]), default=typed_id)
        if old.get("source") == 0 or all(finding != name for finding, _, _ in self.sent.values()):
            self.surely_typed.add(id)
        source = "typed" if id == typed_id and not old.get("not_measured") else "message"
        source = _SOURCES.get(self.sent[id][1], source) if id in self.sent else source
        result = {key: old.get(key) for key in ("value", "comparator", "observed_at", "original")}
        result |= {"finding": name, "source": source}
        result["order_cancelled"] = old.get("order_cancelled", False)
        if result["observed_at"] is None and source in ("typed", "message"):
            result["presumed_at"] = at
        return id, result | ({"status": "not_obtained"} if old.get("not_measured") else {})

    def _place(self, name: str, id: str, new: Json, reported: dict[str, Json]) -> Json:
        """Returns what the event's effect should add."""
        old_id, old = self.used.get(name, ("", {}))
        taken_at, has_value = new["observed_at"], old.get("value") is not None
        latest = self.latest.get(name) if has_value else None
        is_older = bool(taken_at and latest and _instant(taken_at) < _instant(latest))
        if has_value and (new["value"] is None or is_older):
            if is_older and new["value"] is not None:
                self.outranked.setdefault(name, {})[id] = new
            return {"unused_because": "outranked"}
        self.used[name], self.latest[name] = (id, new), taken_at or latest
        if old_id not in ("", id):
            reported[old_id] = old | {"status": "replaced"}
        reported[id] = new
        is_retyped = new["source"] == "typed" and taken_at in (None, old.get("observed_at"))
        if has_value and is_retyped:
            self.rejected.add(name)
        if has_value and (id == old_id or is_retyped):
            previous = {"value": old["value"], "comparator": old["comparator"]}
            return {"change": "corrected", "previous": previous}
        if has_value:
            self.outranked.setdefault(name, {})[old_id] = old
        return {}

    def _unused(self, used: dict[str, tuple[str, Json]], *, is_open: bool) -> dict[str, Json]:
        """The other results that stand, and those from messages that a clinician rejected."""
        unused = {}
        for id, (name, key, version) in self.sent.items():
            used_id, in_use = used.get(name, ("", {}))
            if id == used_id or not (_counts(version) or version.get("overruled")):
                continue
            result = _as_result(name, key, version)
            stands = self._surely_stands(name, version) and _is_earlier(result, in_use)
            is_later_sample = in_use.get("observed_at") and name not in self.rejected
            if stands and not version.get("overruled") and (used_id[:1] == "m" or is_later_sample):
                unused[id] = result
            elif version.get("overruled") or not used_id.startswith("m"):
                unused[id] = result | {"status": "overruled"}
        for name, (_, in_use) in used.items():
            for id, result in self.outranked.get(name, {}).items():
                is_other = _facts(result)[:2] != _facts(in_use)[:2]
                if id not in self.surely_typed or not is_other or in_use["value"] is None:
                    continue
                # A value with no time gave way to any dated result. In an open session it is
                # read again if it was entered after that result was taken.
                if not (is_open or _is_earlier(result, in_use)):
                    result = result | {"presumed_at": None}
                if result["observed_at"] is None or _is_earlier(result, in_use):
                    unused[id] = result
        return unused

    def _surely_stands(self, name: str, version: Json) -> bool:
        """A result that is in doubt enters the timeline with the next message for its finding."""
        siblings = [(key, each) for finding, key, each in self.sent.values() if finding == name]
        formats = {key.startswith("Observation/") for key, _ in siblings if key not in _SOURCES}
        is_corrected = version["status"] != "corrected" and any(
            each["status"] == "corrected" and each.get("observed_at") == version.get("observed_at")
            for _, each in siblings
        )
        return not (self.has_withdrawals or len(formats) > 1 or is_corrected)


def _complete(version: Json, name: str, key: str, catalogue: Catalogue) -> None:
    """Add what release 0.1.0 did not store: the converted value, the sample and the links."""
    version["first_arrival"] = version["arrival"]
    try:
        sent = version.get("value"), version.get("unit"), version.get("comparator")
        reading = read_quantity(catalogue, name, *sent)
    except FindingError:
        version["value"], reading = None, None
    if reading is not None:
        value = version["converted"] = reading.value
        version["bound"] = reading.comparator
        if version.get("observed_at") and version["status"] not in ("pending", "preliminary"):
            minute = _instant(version["observed_at"]).timestamp() // 60
            shown = value if isinstance(value, str) else format(value, ".3g")
            version["samples"] = [f"{minute:.0f} {shown}"]
    order = version.get("order") or ""
    if key.startswith("Observation/"):
        version["names"] = [key]
    # An HL7 key is APPLICATION|FACILITY|NUMBER|SUB-ID, and an order's is …|PLACER|CODE.
    elif key.count("|") == order.count("|") == 3:
        sender, number, _ = key.rsplit("|", 2)
        _, placed, code = order.rsplit("|", 2)
        placer, filler = (
            {"placer": {"value": placed}},
            {"filler": {"value": number, "sender": sender}},
        )
        # Where the two are equal, the message had only one of them, and which one is unknown.
        numbers = [placer, filler] if placed == number else [placer | filler]
        version["parents"] = [each | {"codes": [code] if code else []} for each in numbers]


def _as_result(name: str, key: str, version: Json) -> Json:
    value = version.get("converted")
    original = {part: version.get(part) for part in ("value", "unit", "comparator")}
    is_converted = value is not None and (original["unit"] or original["value"] != value)
    return {
        "finding": name,
        "value": value,
        "comparator": version.get("bound"),
        "observed_at": version.get("observed_at") or version.get("released_at"),
        "source": _SOURCES.get(key, "message"),
        "original": original if is_converted else None,
    }


def _gives(sent: tuple[str, str, Json], name: str, old: Json) -> bool:
    finding, key, version = sent
    result = _as_result(finding, key, version)
    times = (_instant(time) for time in (old.get("observed_at"), old.get("replaces")) if time)
    is_then = _time(result) in (None, next(times, None))
    return (
        finding == name and _counts(version) and _facts(result)[:2] == _facts(old)[:2] and is_then
    )


def _counts(version: Json) -> bool:
    return version["status"] in ("final", "corrected") and version.get("value") is not None


def _facts(result: Json) -> tuple[object, ...]:
    return tuple(result.get(name) for name in ("value", "comparator", "observed_at"))


def _is_earlier(result: Json, in_use: Json) -> bool:
    ours, theirs = _time(result), _time(in_use)
    return ours is None or (theirs is not None and ours < theirs)


def _time(result: Json) -> datetime | None:
    text = result.get("observed_at") or result.get("presumed_at")
    return _instant(text) if text else None


def _instant(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _text(document: Json) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
