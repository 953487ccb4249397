"""The Chinese catalogue, and how the language is chosen."""

import ast
import re
from string import Formatter

import pytest
from rich.cells import cell_len

import shake_core as core
from shake_core import Home, use_language
from tests import catalogue
from tests.support.scribes import DshScribe

CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH_WORDS = re.compile(r"\b(?:the|is|of|to|for|and|no|not|Usage|Error|Options|No)\b")


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")


def placeholders(text):
    return {
        (name, spec, conversion) for _, name, spec, conversion in Formatter().parse(text) if name is not None
    }


@pytest.mark.parametrize("path", catalogue.catalogues(), ids=lambda path: path.parts[-3])
def test_the_catalogue_is_complete_and_compiled(path):
    """`python -m tests.catalogue` updates it."""
    messages = catalogue.read(path)
    translated = {each.id for each in messages if each.id and catalogue.translation_of(each)}
    assert not set(catalogue.source_messages()) - translated
    assert path.with_suffix(".mo").read_bytes() == catalogue.compiled(messages)


@pytest.mark.parametrize("path", catalogue.catalogues(), ids=lambda path: path.parts[-3])
def test_translations_keep_their_placeholders_and_commands(path):
    for message in catalogue.read(path):
        if message.id and (translation := catalogue.translation_of(message)):
            english = message.id[-1] if message.pluralizable else message.id
            assert placeholders(translation) == placeholders(english), english
            assert set(re.findall("`[^`]+`", translation)) == set(re.findall("`[^`]+`", english)), english


@pytest.mark.parametrize(
    ("variables", "config", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "", "zh_CN"),
        ({"LANG": "en_US.UTF-8", "LC_ALL": "zh_CN.GBK"}, "", "zh_CN"),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "C"}, "", ""),
        ({"LANG": "de_DE", "LANGUAGE": "zh_CN:en"}, "", "zh_CN"),
        ({"LANG": "zh_TW.UTF-8"}, "", ""),
        ({"LANG": "C"}, 'language = "zh-CN"', "zh_CN"),
        ({"LANG": "C"}, 'language = "zh_CN"', "zh_CN"),
        ({"LANG": "zh_CN"}, 'language = "en"', ""),
        ({"LANG": "zh_CN"}, 'language = "auto"', "zh_CN"),
        ({"LANG": "zh_CN"}, "not TOML", "zh_CN"),
    ],
)
def test_the_setting_comes_before_the_locale(variables, config, expected, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (path := tmp_path / "config.toml").write_text(config)
    assert use_language(path) == expected
    assert bool(CHINESE.search(core.tr("No cleanup needed."))) == bool(expected)


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["list", "--help"],
        ["read", "--help"],
        ["restore"],
        ["plan", "--dep"],
        ["plan", "a", "b"],
        ["plan", "--protected-tokens"],
        ["plan", "--protected-tokens", "many"],
        ["plan", "--deep=yes"],
        ["auto"],
        ["install", "emacs"],
        ["plan", "gone.jsonl"],
    ],
    ids=" ".join,
)
def test_help_and_mistakes_are_in_chinese_and_fit_the_terminal(words, chinese, shake, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    _, out, err = shake(*words)
    assert CHINESE.search(out + err) and not ENGLISH_WORDS.search(out + err)
    assert all(cell_len(line) <= 80 for line in out.splitlines())


def test_json_keys_and_refs_do_not_change_with_the_language(shake):
    log = DshScribe().play().log
    english = shake("plan", log, "--json").json
    Home.default().config_file.write_text('language = "zh-CN"')
    plan = shake("plan", log, "--json").json
    assert plan.keys() == english.keys() and plan["savedTokens"] == english["savedTokens"]
    assert CHINESE.search(shake("plan", log).out)
    outcome = shake("apply", log, "--json").json
    assert outcome["result"] == "applied" and CHINESE.search(outcome["message"])
    shaken = [each.text for each in core.Session(log).context.messages if each.refs]
    assert shaken and not CHINESE.search("".join(shaken))


def test_no_message_is_built_where_the_catalogue_cannot_reach_it():
    built = [
        f"{path}:{call.lineno}"
        for folder in ("core", "tui")
        for path, call in catalogue.calls_in(catalogue.ROOT / folder)
        if call.func.id in catalogue.OUR_FUNCTIONS and isinstance(call.args[0], ast.JoinedStr | ast.BinOp)
    ]
    assert not built
