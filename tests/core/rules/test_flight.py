"""Work in flight stays, in either kind of shake and whatever is chosen."""

import pytest

from shake_core import Mark, Reason, Role
from shake_core.model.context import Flight
from shake_core.rules.optional import turn_key
from tests.core.rules.contexts import answer, call, changed, message, plan, prompt, result, step, words, work

both = pytest.mark.parametrize("deep", [False, True], ids=["standard", "deep"])


def everything(messages):
    return {each.key: True for each in messages}


@both
@pytest.mark.parametrize(
    "tail",
    [[], [prompt()], [answer("No response requested.", error=True)], [answer("note", mark=Mark.CONTROL)]],
    ids=["nothing", "a prompt", "the host's own reply", "our own note"],
)
def test_results_that_no_reply_has_followed_stay_whatever_their_size(deep, tail):
    calls = [call() for _ in range(6)]
    messages = [*step(words(500)), answer(*calls), *[result(each, words(500)) for each in calls], *tail]
    made = plan(messages, deep=deep, answered=False, choices=everything(messages), protected_tokens=600)
    assert changed(made) and max(changed(made)) == 1
    assert made.window == 3 and made.reasons[3:9] == [Reason.UNREAD] * 6
    assert changed(plan(messages, deep=deep)) >= set(range(3, 9))


@both
@pytest.mark.parametrize(
    ("flight", "reason"),
    [(Flight.JOB, Reason.JOB), (Flight.TOOLS, Reason.TOOLS), (Flight.STATE, Reason.STATE)],
)
def test_what_the_host_marks_as_in_flight_stays(deep, flight, reason):
    messages = [prompt(), *step(words(500)), *step(words(500), flight=flight), *step(words(500))]
    for choices in ({}, everything(messages), {turn_key(messages[0]): True}):
        made = plan(messages, deep=deep, choices=choices)
        assert made.reasons[4] is reason and changed(made) & {2, 3, 4, 6} == {2, 6}


def todos(*statuses, tool="TodoWrite", key="todos", **fields):
    items = [{"content": words(60), "status": status} for status in statuses]
    return step(words(200), tool=tool, arguments={key: items}, **fields)


def script(source):
    return step(words(200), tool="exec", arguments=source)


def create(number):
    answered = f"Task #{number} created successfully: {words(200)}"
    return step(answered, tool="TaskCreate", arguments={"subject": "Port"})


def update(number, status):
    return step(words(200), tool="TaskUpdate", arguments={"taskId": str(number), "status": status})


def goal(tool, **arguments):
    return step(words(200), tool=tool, arguments=arguments)


@both
@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ([todos("pending"), todos("completed", "in_progress")], [1]),
        ([todos("pending"), todos("completed", "cancelled")], []),
        ([todos("pending"), todos()], []),
        ([todos("pending"), todos("completed", error=True)], [0]),
        ([todos("pending", tool="todo_write"), todos("pending", tool="todo_write")], [1]),
        ([todos("pending", tool="update_plan", key="plan")], [0]),
        ([script('await tools.update_plan({plan: [{step: "a", status: "pending"}]})')], [0]),
        ([script("await tools.update_plan({plan: [{step: 'a', status: 'completed'}]})")], []),
        ([script("await tools.update_plan({plan})")], [0]),
        ([create(7), create(8), update(7, "in_progress"), update(8, "completed")], [0, 2]),
        ([create(1), update(1, "deleted")], []),
        ([create(1), update(1, "completed"), update(1, "pending")], [0, 1, 2]),
        ([update(3, "in_progress")], [0]),
        ([create(1), update(1, "completed"), create(1)], [2]),
        (
            [
                step(words(200), tool="TaskCreate"),
                step(words(200), tool="TaskCreate"),
                update(2, "completed"),
            ],
            [0],
        ),
        ([create(1), step(words(200), tool="task_update", arguments={"id": 1, "status": "done"})], []),
        ([todos("pending"), script("await tools.update_plan({plan})")], [1]),
        ([step("#4 [pending] Port " + words(200), tool="TaskList")], [0]),
        ([step("#4 [pending] Port " + words(200), tool="TaskList"), update(4, "completed")], []),
        ([goal("create_goal", objective="a"), goal("get_goal"), goal("get_goal")], [0, 2]),
        ([goal("create_goal", objective="a"), goal("update_goal", action="pause")], [0, 1]),
        ([goal("create_goal", objective="a"), goal("update_goal", action="complete")], []),
        ([goal("get_goal"), goal("update_goal", status="complete"), goal("create_goal", objective="b")], [2]),
    ],
)
def test_the_open_tasks_stay_and_no_others(deep, steps, kept):
    messages = [each for one in steps for each in one]
    made = plan([*messages, *work()], deep=deep, choices=everything(messages))
    assert [index // 2 for index, reason in enumerate(made.reasons) if reason is Reason.TASKS] == kept
    assert not changed(made) & {index for position in kept for index in (2 * position, 2 * position + 1)}


def test_a_finished_task_that_stays_in_view_keeps_the_call_that_finished_it():
    first, second = call("TaskCreate", {"subject": "a"}), call("TaskCreate", {"subject": "b"})
    made_together = [
        answer(first, second),
        result(first, "Task #1 created"),
        result(second, "Task #2 created"),
    ]
    made = plan([*made_together, *update(1, "in_progress"), *work(), *update(1, "completed")], deep=True)
    assert changed(made) == set(range(3, 9))


def test_a_deep_shake_keeps_what_the_user_said_in_turning_a_call_down():
    refusal = "The tool use was rejected. To tell you how to proceed, the user said:\nuse tabs"
    made = plan([*work(), *step(refusal, error=True)], deep=True)
    assert made.reasons[5] is Reason.ANSWER and changed(made) == {0, 1, 2, 3}


@both
def test_system_messages_stay_even_in_a_chosen_turn(deep):
    messages = [prompt(), *work(), message(Role.SYSTEM, words(500)), *work()]
    made = plan(messages, deep=deep, choices={turn_key(messages[0]): True} | everything(messages))
    assert changed(made) == set(range(11)) - {5}
