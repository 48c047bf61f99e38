#!/usr/bin/env python3
"""Writes the manual page and the completions for bash and zsh, from the command's own account of its verbs."""

import argparse
import gzip
import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

HERE = Path(__file__).resolve().parent


@dataclass
class Argument:
    names: list[str]
    positional: bool
    value: str  # such as N or TEXT:{gpu,cpu}; empty for a flag
    repeats: bool
    required: bool
    help: str

    @property
    def choices(self) -> list[str]:
        listed = re.search(r"{(.*)}", self.value)
        return listed[1].split(",") if listed else []

    @property
    def may_be_file(self) -> bool:
        return self.value == "TEXT"


@dataclass
class Verb:
    name: str
    help: str
    footer: str
    options: list[Argument]
    positionals: list[Argument]

    @property
    def runs_program(self) -> bool:
        return any(argument.names == ["PROGRAM"] for argument in self.positionals)


def read_verb(described: dict[str, Any]) -> Verb:
    arguments = [Argument(**argument) for argument in described["arguments"]]
    options = [argument for argument in arguments if not argument.positional]
    positionals = [argument for argument in arguments if argument.positional]
    return Verb(described["name"], described["help"], described["footer"], options, positionals)


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("`", "\\(ga").replace("^", "\\(ha")


def roff_term(argument: Argument) -> str:
    if argument.positional:
        return f"\\fI{roff(argument.names[0])}\\fR"
    value = "|".join(argument.choices) or argument.value
    return ", ".join(f"\\fB{roff(name)}\\fR" for name in argument.names) + (f" \\fI{roff(value)}\\fR" if value else "")


def roff_verb(verb: Verb) -> str:
    words = [f"rewarp {verb.name} [OPTIONS]"]
    words += [f"{option.names[0]} {option.value}" for option in verb.options if option.required]
    for argument in verb.positionals:
        word = "[--] PROGRAM ARGS..." if verb.runs_program else argument.names[0] + "..." * argument.repeats
        words.append(word if argument.required else f"[{word}]")
    lines = [f'.SS "{roff(" ".join(words))}"', *(roff(f"{text}.") for text in (verb.help, verb.footer) if text)]
    for argument in verb.positionals + verb.options:
        if "--help" not in argument.names:
            lines += [".TP", roff_term(argument), roff(argument.help)]
    return "\n".join(lines)


def bash_verb(verb: Verb) -> str:
    names = " ".join(name for option in verb.options for name in option.names)
    lines = [f"  {verb.name})", f"    options={shlex.quote(names)} runs_program={int(verb.runs_program)}"]
    for option in verb.options:
        values = "FILE" if option.may_be_file else " ".join(option.choices)
        lines += [f"    values[{name}]={shlex.quote(values)}" for name in option.names if option.value]
    return "\n".join([*lines, "    ;;"])


def zsh_verb(verb: Verb) -> str:
    specs = []
    for option in verb.options:
        action = f"({' '.join(option.choices)})" if option.choices else "_files" if option.may_be_file else " "
        value = f":{option.value.split(':')[0].lower()}:{action}" if option.value else ""
        described = re.sub(r"[][\\]", r"\\\g<0>", option.help)
        specs += [f"*{name}[{described}]{value}" for name in option.names]
    specs.append("(-)*::program:_normal" if verb.runs_program else "*:file:_files")
    return f"{verb.name})\n  _arguments -S \\\n    " + " \\\n    ".join(map(shlex.quote, specs)) + "\n  ;;"


class Blanks(Template):
    delimiter = "@@"


def fill(template: str, **parts: str) -> str:
    return Blanks((HERE / template).read_text()).substitute(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rewarp", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    described = json.loads(subprocess.check_output([options.rewarp, "--describe-verbs"]))
    version = subprocess.check_output([options.rewarp, "--version"], text=True).strip()
    verbs = [read_verb(verb) for verb in described["verbs"]]
    first = [name for option in read_verb(described).options for name in option.names]

    page = fill("rewarp.1.in", version=version, verbs="\n".join(map(roff_verb, verbs)))
    words = " ".join([verb.name for verb in verbs] + first)
    bash = fill("completion.bash.in", words=words, verbs="\n".join(map(bash_verb, verbs)))
    words = "\n    ".join(shlex.quote(f"{verb.name}:{verb.help}") for verb in verbs)
    zsh = fill("completion.zsh.in", words=words, verbs="\n".join(map(zsh_verb, verbs)))
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "rewarp.1.gz").write_bytes(gzip.compress(page.encode(), mtime=0))
    (options.folder / "rewarp.bash").write_text(bash)
    (options.folder / "_rewarp").write_text(zsh)


if __name__ == "__main__":
    main()
