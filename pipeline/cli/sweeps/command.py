"""A sweep's command line, and passes of Hydra over it."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import hydra
from omegaconf import DictConfig

_MULTIRUN = ("-m", "--multirun", "hydra.mode=MULTIRUN")
_QUESTIONS = {"-h", "--help", "--hydra-help", "--version", "-c", "--cfg", "-i", "--info"}


def asks_for_sweep(arguments: Sequence[str]) -> bool:
    return any(word in _MULTIRUN for word in arguments) and _QUESTIONS.isdisjoint(arguments)


def quoted(path: Path) -> str:
    """Hydra's grammar rejects many characters that paths hold, unless they are quoted."""
    text = str(path).replace("${", "\\${")
    # Backslashes escape only before a quote.
    escaped = re.sub(r"(\\*)('|$)", lambda found: found[1] * 2 + ("\\'" if found[2] else ""), text)
    return f"'{escaped}'"


@dataclass(frozen=True)
class Command:
    conf: Path
    options: list[str]
    settings: list[str]
    launcher: list[str]
    """The overrides that choose and set up Hydra's launcher."""

    @classmethod
    def parse(cls, conf: Path, arguments: Sequence[str]) -> Self:
        command = cls(conf, [], [], [])
        for word in map(_in_hydras_words, (word for word in arguments if word not in _MULTIRUN)):
            if word.startswith("-") or ("=" not in word and command.options and word[:1] != "~"):
                command.options.append(word)
            elif re.match(r"[+~]*hydra[./]launcher\b", word):
                command.launcher.append(word)
            else:
                command.settings.append(word)
        return command

    def through_hydra(self, task: Callable[[DictConfig], None], *arguments: str) -> None:
        typed = sys.argv[1:]
        sys.argv[1:] = [*self.options, *arguments]
        try:
            hydra.main(str(self.conf), "config", version_base="1.3")(task)()
        finally:
            sys.argv[1:] = typed


def _in_hydras_words(word: str) -> str:
    if word == "launcher=local":
        return "hydra/launcher=basic"
    if word.startswith("launcher="):
        return f"hydra/{word}"
    if word.startswith("launcher.ray."):  # Open dictionaries, in which any key may be new.
        return f"++hydra.{word}"
    return re.sub(r"^(\+*)(?=launcher\.)", r"\1hydra.", word)
