"""Records as the `dsh-shake` plugin leaves them."""

from uuid import uuid4

from shake_core import Session
from shake_core.model.records import encode_lines
from shake_core.operations.drafting import draft, freeze


def leave_request(log):
    """Append the control record of a request that has not run, with a UUID for an id as the plugin has."""
    session = Session(log)
    transcript = session.transcript
    change = draft(session, freeze(session.plan()), in_turn=False).change
    control = session.host.records_for(transcript, change)[1]
    source, identity = control["data"]["source"], str(uuid4())
    source["operationId"] = source["current"]["operationId"] = identity
    control["seq"] = source["current"]["requestSeq"] = transcript.next_seq
    with log.open("ab") as file:
        file.write(transcript.log.pack(encode_lines([control])))
