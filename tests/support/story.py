"""A conversation in no host's format. The scribes write it down, and the real hosts act it out."""

from dataclasses import dataclass, field
from io import BytesIO

from PIL import Image


def _red_png():
    """Large enough for its tokens to be worth removing."""
    Image.new("RGB", (800, 600), "red").save(file := BytesIO(), "png")
    return file.getvalue()


@dataclass
class Think:
    text: str


@dataclass
class Say:
    text: str


@dataclass
class Run:
    """The agent prints a file that holds `output`."""

    file: str
    output: str
    error: bool = False


@dataclass
class Look:
    """The agent looks at an image."""

    file: str = "dot.png"
    data: bytes = _red_png()


@dataclass
class Call:
    """Any other tool. Only a scribe uses `output`; a real host runs the tool."""

    tool: str
    arguments: dict = field(default_factory=dict)
    output: str = ""
    error: bool = False


def bulk(word, lines=130):
    return "".join(f"{word} line {number:04}: nothing unusual was found here\n" for number in range(lines))


WIDE = "".join(
    f"第{number}行 上下文 テスト 한국어 😀👩‍💻 𠮷 e\u0301 \u2028\u0085 end\n" for number in range(90)
)
CODE = "```python\n" + "".join(f"def step_{n}(value):\n    return value * {n}\n" for n in range(50)) + "```"
XML = "<report>\n" + "".join(f'  <row id="{n}">😀 within range</row>\n' for n in range(50)) + "</report>"
REPLY = f"Here are the helpers 😀:\n\n{CODE}\n\nAnd the report:\n\n{XML}\n\nDone."

STORY = [
    (
        "Read alpha and the wide file.",
        [
            [
                Think("Alpha comes first."),
                Say("Reading."),
                Run("alpha.txt", bulk("ALPHA")),
                Run("wide.txt", WIDE),
            ],
            [Think("Both are fine."), Say("Both are read.")],
        ],
    ),
    ("Write the helpers.", [[Say(REPLY)]]),
    (
        "Try the rest.",
        [
            [Run("broken.txt", bulk("BROKEN"), error=True)],
            [Run("AGENTS.md", bulk("RULES"))],
            [Think("A small one next."), Run("small.txt", "SMALL is tiny\n")],
            [Say("One failed.")],
        ],
    ),
    (
        "Read the recent files.",
        [
            [Think("Three at once."), *(Run(f"recent{n}.txt", bulk(f"RECENT{n}", 125)) for n in range(3))],
            [Say("Done.")],
        ],
    ),
]
"""By default a shake takes ALPHA, the wide file and the two blocks. The last turn fills the window."""
