"""Tells automation and AI assistants from people."""

import re
from functools import lru_cache

_KNOWN = re.compile(
    r"(?:dependabot|renovate|greenkeeper|snyk|mergify|codecov|coveralls|netlify|vercel|bors|homu|github|gitlab|web flow"
    r"|github actions?|gh actions?|actions user|pre commit ci|semantic release|release please|travis(?: ?ci)?"
    r"|circle ?ci|sonarcloud"
    r"|jenkins|buildkite|teamcity|azure pipelines|weblate|hosted weblate|transifex|crowdin|allcontributors"
    r"|copybara(?: service)?|kokoro|go luci|ci|automation|miss islington|tensorflower gardener|a unique tensorflower"
    r"|claassistant|linux foundation easycla|coderabbitai|cursoragent|openhands(?: agent)?)"
    r"(?: (?:preview|app|ci|io|user))?"
)
_LAST_WORD = re.compile(
    r".*\b(?:bot|robot|automation|submit queue|merge queue|service account|autoroll(?:er)?)(?: \d+)?"
)
_SURNAMES_ENDING_IN_BOT = ("talbot", "abbot", "cabot", "chabot", "barbot", "herbot", "sabot", "rabot", "ribot", "lebot")

_MODEL_WORDS = (
    r"(?: (?:ai|agent|assistant|code|coder|cli|assist|autofix|swe|opus|sonnet|haiku|pro|flash|composer|grok|claude"
    r"|gemini|gpt|codex|\w+ \d|\d)\b.*)"
)
_ASSISTANT = re.compile(
    r"(?:(?:anthropic|openai|github|google) )?(?:copilot|chatgpt|codex|cursor|gemini|aider|opencode|windsurf|deepseek"
    rf"|qwen|gpt|grok|roo code|kilo code|amazon q|sourcery){_MODEL_WORDS}?|anthropic claude.*"
)
# People have these names too, so it takes a model's name after them, or the maker's address.
_GIVEN_NAME = r"(?:claude|devin|jules|junie|cody|kimi|amp|cline|warp|droid|goose|cascade|kiro)"
_ASSISTANT_WITH_GIVEN_NAME = re.compile(_GIVEN_NAME + _MODEL_WORDS)
_MAKERS = (
    r"(?:anthropic\.com|openai\.com|cursor\.(?:com|sh)|ampcode\.com|devin\.ai|cognition\.ai|cline\.bot|warp\.dev"
    r"|factory\.ai|aider\.chat|opencode\.ai|all-hands\.dev|jetbrains\.com|moonshot\.(?:ai|cn))"
)
_MACHINE_ADDRESS = re.compile(
    rf"(?:no-?reply|cursoragent|agent|codex|aider|openhands)@{_MAKERS}|(?:bot|actions?|action-bot)@.*"
    r"|.*\[bot\]@.*|.*\.gserviceaccount\.com"
)


def address_is_automated(name: str, address: str) -> bool:
    """Judged while the address is at hand, since it is not stored."""
    if _MACHINE_ADDRESS.fullmatch(address):
        return True
    at_a_maker = re.fullmatch(rf".*@{_MAKERS}|(?:no-?reply@.*|claude@users\.noreply\.github\.com)?", address)
    return bool(at_a_maker and re.fullmatch(_GIVEN_NAME, name.lower()))


@lru_cache(maxsize=1 << 16)
def is_automated(name: str, login: str = "") -> bool:
    """Whether a name or login is that of a bot or an AI assistant."""
    if "[bot]" in f"{name}{login}".lower() or login.startswith("app/"):
        return True
    for spelling in filter(None, (name, login)):
        words = " ".join(re.findall(r"[^\W_]+", spelling.lower()))
        if any(rule.fullmatch(words) for rule in (_KNOWN, _LAST_WORD, _ASSISTANT, _ASSISTANT_WITH_GIVEN_NAME)):
            return True
    # "pytestbot" is one, but not when a person's full name stands beside it.
    alone = (name or login).lower()
    return " " not in alone and alone.endswith("bot") and not alone.endswith(_SURNAMES_ENDING_IN_BOT)
