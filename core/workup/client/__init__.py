"""A typed client for a running service, whose retries never record a result twice.

with Client("http://127.0.0.1:8000") as client:
    session = client.create_session("heart", observations={"age": 63})
    session = client.observe(session.id, {"cp": "asymptomatic"})
"""

from workup.client._client import Client
from workup.client._replies import Recommendation, Session
from workup.client._transport import ServiceError

__all__ = ["Client", "Recommendation", "ServiceError", "Session"]
