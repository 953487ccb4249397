"""Numbers and sentences, for the screen and the commands. Nothing here draws or prints.

- `numbers`: one figure, size or age.
- `columns`: text measured in terminal cells.
- `messages`: the name and the text of one message.
- `plans`: the sentences about a plan that the screen and the commands share.
- `replays`: the same for a replay.
- `sessions`: one session as a line of a list.
- `reports`: all that one command prints for a person.
- `json_output`: all that one command prints for a program.
"""
