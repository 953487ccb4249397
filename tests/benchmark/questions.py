"""Whether a model can get at removed work with a deep-shaken context and the two tools alone.

QUESTIONS is a JSON list of `{log, question, evidence}`, where `evidence` is the text that holds the answer.
`prepare` shakes a copy of each log and writes, for each, the page that the model is given. The model calls
its tools through `call`, which counts them, and `report` prints what there is to grade.
"""

import argparse
import json
import shutil
from collections import Counter
from pathlib import Path
from statistics import median

import shake_core as core
from shake_core import Home, PartKind, Session
from shake_core.hosts.callback import tools
from shake_core.serve.tools import call_tool


def opened(folder, name):
    return Session(
        folder / "logs" / f"{name}.jsonl", home=Home.at(folder / "home"), host_folder=folder / "host"
    )


def prepare(folder, source):
    questions = dict(enumerate(json.loads(Path(source).read_text()), 1))
    (folder / "logs").mkdir(parents=True)
    for log in dict.fromkeys(each["log"] for each in questions.values()):
        session = opened(folder, Path(shutil.copyfile(log, folder / "logs" / Path(log).name)).stem)
        core.apply(session, deep=True)
        context = "\n\n".join(map(_shown, session.context.messages))
        own = {number: each for number, each in questions.items() if each["log"] == log}
        for number, each in own.items():
            assert each["evidence"] not in context, f"question {number} needs nothing that was removed"
            assert session.find(each["evidence"]).matches, (
                f"the evidence of question {number} was not removed"
            )
        asked = "\n".join(f"{number}. {each['question']}" for number, each in own.items())
        offered = json.dumps(tools(session.home), indent=1)
        page = f"# Tools\n{offered}\n\n# Context\n{context}\n\n# Questions\n{asked}"
        (folder / f"{Path(log).stem}.txt").write_text(page)
    (folder / "logs" / "questions.json").write_text(json.dumps(questions))


def _shown(message):
    parts = (
        f"(calls {part.name} {part.text})" if part.kind is PartKind.CALL else part.text
        for part in message.parts
    )
    return f"<{message.role}>\n" + "\n".join(parts)


def call(folder, number, name, arguments):
    question = json.loads((folder / "logs" / "questions.json").read_text())[number]
    with (folder / "logs" / "calls.jsonl").open("a") as calls:
        print(json.dumps([number, name, arguments]), file=calls)
    result = call_tool(
        lambda: opened(folder, Path(question["log"]).stem), name, json.loads(arguments), images=False
    )
    print(result["content"][0]["text"])


def report(folder):
    questions = json.loads((folder / "logs" / "questions.json").read_text())
    calls = Counter(
        json.loads(line)[0] for line in (folder / "logs" / "calls.jsonl").read_text().splitlines()
    )
    for number, each in questions.items():
        print(f"{number:>2}. {calls[number]} calls. {each['question']} Evidence: {each['evidence']}")
    print(f"Median {median(calls[number] for number in questions)} calls, most {max(calls.values())}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        usage="%(prog)s FOLDER (prepare QUESTIONS | call NUMBER TOOL JSON | report)",
        description=__doc__,
    )
    steps = {step.__name__: step for step in (prepare, call, report)}
    parser.add_argument("folder", type=Path)
    parser.add_argument("step", choices=steps)
    parser.add_argument("rest", nargs="*")
    given = parser.parse_args()
    steps[given.step](given.folder.resolve(), *given.rest)
