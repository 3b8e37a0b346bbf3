"""Reads the prompt files, with a user's own in place of the built-in ones."""

import re
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from string import Template

import copb.prompts
from copb.errors import InputError

BUILT_IN_FOLDER = Path(copb.prompts.__file__).parent
_SUFFIXES = (".txt", ".toml")
_EXAMPLES = re.compile(r"\s*<examples>.*</examples>", re.DOTALL)


def without_examples(system: str) -> str:
    """The system text that a fine-tuned model is trained on and prompted with."""
    return _EXAMPLES.sub("", system)


class PromptFiles:
    def __init__(self, folder: str | Path | None = None) -> None:
        self._paths = _prompts_in(BUILT_IN_FOLDER)
        self._read: dict[str, str] = {}
        if folder is None:
            return
        own = _prompts_in(Path(folder))
        known = ", ".join(self._paths)
        if not own:
            raise InputError(f"--prompts {folder} holds no prompt file; their names are {known}")
        if unknown := sorted(own.keys() - self._paths.keys()):
            raise InputError(f"{own[unknown[0]]}: no prompt has this name; the names are {known}")
        self._paths |= own

    def path(self, name: str) -> Path:
        return self._paths[name]

    def text(self, name: str) -> str:
        try:
            self._read[name] = self._paths[name].read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InputError(f"{self._paths[name]}: save this file as UTF-8") from None
        return self._read[name]

    def template(self, name: str, *fields: str) -> Callable[..., str]:
        """A function that fills the file's $fields from keywords. Any other $word is a mistake."""
        text = self.text(name)
        if unknown := [field for field in Template(text).get_identifiers() if field not in fields]:
            raise InputError(
                f"{self._paths[name]}: ${unknown[0]} is not a field of this prompt, which has "
                f"{', '.join(f'${field}' for field in fields) or 'none'}; write $$ for a dollar sign"
            )
        # str.format is several times as quick as Template, and some of these run for every request.
        marked = Template(text).safe_substitute({field: f"\0{field}\1" for field in fields})
        return marked.translate({0: "{", 1: "}", ord("{"): "{{", ord("}"): "}}"}).format

    def digest(self) -> str:
        """A hash of the files that have been read."""
        return sha256(repr(sorted(self._read.items())).encode()).hexdigest()[:16]


def _prompts_in(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.iterdir())
    return {path.name: path for path in paths if path.suffix in _SUFFIXES and not path.name.startswith(".")}
