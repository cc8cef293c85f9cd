"""How a file is to be read. Its name decides, unless a prompt.toml says more."""

from typing import NamedTuple

_SYNTAX_BY_ENDING = {
    (".jinja", ".jinja2", ".j2"): "jinja",
    (".prompt",): "dotprompt",
    (".prompty",): "prompty",
    (".prompt.yml", ".prompt.yaml"): "github-models",
    (".json", ".jsonl", ".ndjson"): "json",
    (".toml",): "toml",
    (".yml", ".yaml"): "yaml",
    (".csv", ".tsv"): "csv",
}
_CASE_SYNTAXES = ("json", "toml", "csv")


class Profile(NamedTuple):
    syntax: str = "plain"  # one of the above, "plain" or "format"
    system: bool = False  # the whole file is a system message
    untrusted: tuple[str, ...] | None = None  # None: nobody has said which inputs are
    attack: bool = False  # it holds injections and hidden characters on purpose
    settings: bool = False  # it is where the blocklist and the patterns are written


def profile_of(path: str) -> Profile:
    *folders, name = path.lower().split("/")
    found = (syntax for endings, syntax in _SYNTAX_BY_ENDING.items() if name.endswith(endings))
    syntax = next(found, "plain")
    # A prompt may itself be called "attack" or "packs"; its files earn no exemption by that.
    in_attack_folder = any(
        folder in ("attack", "packs") and parent != "prompts"
        for parent, folder in zip(["", *folders], folders, strict=False)
    )
    is_case = syntax in _CASE_SYNTAXES and name not in ("prompt.toml", "examples.toml")
    return Profile(
        syntax,
        system=name.startswith("system") or ".system." in name,
        attack=in_attack_folder and is_case,
        settings=name == "registry.toml",
    )
