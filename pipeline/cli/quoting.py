"""Hydra's override grammar rejects many characters that paths and names hold, unless they are quoted."""

import re
from pathlib import Path

from pipeline.common.settings import UserPath, checked

_PATH_SETTINGS = (
    "demos",
    "policy",
    "source",
    "spec",
    "out",
    "resume",
    "to",
    "join",
    "reward.path",
    "task.file",
)
_QUOTED = r"""\s*'(?:\\.|[^'])*'|\s*"(?:\\.|[^"])*\""""


def quoted(value: Path | str) -> str:
    text = str(value).replace("${", "\\${")
    # Backslashes escape only before a quote.
    escaped = re.sub(r"(\\*)('|$)", lambda found: found[1] * 2 + ("\\'" if found[2] else ""), text)
    return f"'{escaped}'"


def quote_value(setting: str, sweeping: bool) -> str:
    """The same name=value, with its paths and any non-ASCII text quoted. A sweep's commas still separate."""
    name, equals, value = setting.partition("=")
    is_path = name in _PATH_SETTINGS and value not in ("", "null") and value[0] not in "'\""
    if is_path and not (name == "join" and value[0] == "["):
        paths = value.split(",") if sweeping and name != "out" else [value]
        return f"{name}=" + ",".join(quoted(checked(name, path, UserPath)) for path in paths)

    def quote_item(item: re.Match[str]) -> str:
        bare = (item["bare"] or "").strip()
        return quoted(bare) if bare and (is_path or not bare.isascii()) else item[0]

    separators = r",\[\]{}:" if value.startswith("{") else r",\[\]"
    return name + equals + re.sub(rf"{_QUOTED}|(?P<bare>[^{separators}]+)", quote_item, value)
