import base64
import random
from uuid import UUID

from shake_core import HOSTS, Session
from shake_core.model.records import encode_lines
from tests.support.story import STORY, Call, Look, Run

TIME = "2027-01-02T09:00:00.000Z"
MILLISECONDS = 1_798_880_400_000


class Scribe:
    name = ""
    shell = ("bash", "command")

    def __init__(self, seed=1, cwd="/srv/demo", folder=None):
        self._random = random.Random(seed)
        self.id, self.cwd = self.uuid(), cwd
        self.log = (folder or HOSTS[self.name].folder()) / self._location()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._pending = []
        self.usage, self.written = 3000, 0
        self._begin()
        self.flush()

    def uuid(self):
        return str(UUID(int=self._random.getrandbits(128), version=4))

    def seal(self, thinking):
        """A signature, about as long as the thinking that it seals."""
        return base64.b64encode(self._random.randbytes(200 + len(thinking) * 3 // 4)).decode()

    def session(self, **options):
        return Session(self.log, **options)

    def play(self, story=STORY):
        """Carry on from the log as it is now."""
        if self.log.stat().st_size != self._size:
            self._catch_up(self.session().transcript)
        for prompt, replies in story:
            self._turn(prompt, [[self._as_call(act) for act in reply] for reply in replies])
            self.flush()
        return self

    def flush(self):
        with self.log.open("ab") as file:
            lines = encode_lines(self._pending)
            self.written += len(lines)
            file.write(lines and self._pack(lines))
            self._size = file.tell()
        self._pending = []

    def _pack(self, lines):
        return lines

    def _as_call(self, act):
        if isinstance(act, Run):
            return Call(self.shell[0], {self.shell[1]: f"cat {act.file}"}, act.output, act.error)
        return Call("read", {"path": act.file}, act.data) if isinstance(act, Look) else act

    def _calls(self, reply):
        """Each call's id, by the identity of its act."""
        self.usage += sum(len(act.output if isinstance(act, Call) else act.text) for act in reply) // 4
        return {id(act): f"call_{self.uuid()[-12:]}" for act in reply if isinstance(act, Call)}
