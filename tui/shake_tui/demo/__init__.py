"""A throwaway DSH session in which every key really works."""

from pathlib import Path

from shake_core import Count, Home, Session, Settings, apply
from shake_tui.demo import story
from shake_tui.demo.log import DemoLog


def create_demo(folder: Path, settings: Settings, count: Count) -> Session:
    """Everything, from the log to the settings and the bridge, lies in the folder."""
    path = folder / "dsh" / "sessions" / "uploader" / "demo" / "demo.jsonl"
    log = DemoLog(path, story.TITLE, story.SYSTEM_PROMPT, count)
    log.play(story.FIRST_TURNS)
    session = Session(
        path, home=Home.at(folder / "shake"), settings=settings, host_folder=folder / "dsh", count=count
    )
    session.setup.install()
    apply(session, session.plan(settings=Settings(protected_tokens=100)))
    ref = session.fragments()[0].ref
    log.play(story.later_turns(ref, session.read(ref, limit=400)), session.plan().total)
    session.refresh()
    return session
