"""Rewrite the marked part of a Markdown page."""

from pathlib import Path

_START, _END = "<!-- peers:start -->", "<!-- peers:end -->"


def around_markers(page: Path) -> tuple[str, str]:
    before, _, rest = (page.read_text(encoding="utf-8") if page.exists() else "").partition(_START)
    _, found, after = rest.partition(_END)
    if not found:
        raise SystemExit(f"{page} needs a line {_START} and, after it, a line {_END}")
    return before, after


def write(page: Path, text: str) -> None:
    before, after = around_markers(page)
    page.write_text(f"{before}{_START}\n\n{text}\n\n{_END}{after}", encoding="utf-8")
