"""Removes e-mail addresses and secrets from text before it is stored or sent anywhere."""

import re

ADDRESS = "[address]"
SECRET = "[secret]"

_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\Z)"
_PRIVATE_TAG = r"(?i)(</?private(?:\s{1,9}\w{1,40}=(?:\"[^\"<>]{0,200}\"|'[^'<>]{0,200}')){0,9}\s{0,9}>)"

# Each rule is (hints, pattern, replacement). A pattern runs only on the lines in which a hint occurs, in any
# case, which keeps the common case to a few substring searches.
_RULES: tuple[tuple[tuple[str, ...], str, str], ...] = (
    (("@",), r"(://[^\s/:@]{0,100}:)[^\s/]{1,300}@", rf"\1{SECRET}@"),
    # A long name with no password is a token.
    (("@",), r"(https?://)(?=[a-z]*\d)\w{20,300}@", rf"\1{SECRET}@"),
    (("curl ",), r"(\bcurl [^\n]{0,300}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,100}:)(?![$<{])[^\s\"']+", rf"\1{SECRET}"),
    (("mysql",), r"(\bmysql(?:dump|admin)? [^\n|;&]{0,300}?(?<= )-p[\"']?)(?![$<{])[^\s\"']{4,}", rf"\1{SECRET}"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "k_live_", "k_test_", "xox", "akia",
         "asia", "aiza", "hf_", "npm_", "pypi-", "eyj", "gsk_", "xai-", "whsec_", "sg."),
        r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
        r"|sk-(?=[\w-]*[A-Z0-9][\w-]*\d|(?:ant|proj|or)-)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|xox[abeprs]-[\w-]{10,}"
        r"|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|(?:hf_|npm_|gsk_|xai-|whsec_)[A-Za-z0-9]{30,}"
        r"|pypi-AgE[\w-]{30,}|SG\.[\w-]{20,}\.[\w-]{30,}"
        r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)",
        SECRET,
    ),
    (
        ("bearer ", "authorization: "),
        r"(?i)\b(bearer |authorization: (?:basic|token) )(?=[\w.~+/-]*[\d=])[\w.~+/=-]{16,}",
        rf"\1{SECRET}",
    ),
    (
        ("passw", "secret", "token", "key"),
        # The value must mix letters and digits, so that prose such as "token: required" stays.
        r"(?i)((?:password|passwd|secret|token|(?:api|access|account|secret|private)[_-]?key)"
        r"[\"']?[ \t]*[:=][ \t]*[\"']?"
        r"|(?:password|api[ _-]?key|token) is:? [\"'`]?(?!\w+-[a-z]+\b(?!-)))"
        r"(?=[\w+/!@#%^&*-]{0,200}\d)(?=[\w+/!@#%^&*-]{0,200}[a-z])[\w+/=!@#%^&*-]{8,}+(?!\.\w|[(\[])",
        rf"\1{SECRET}",
    ),
    (
        ("passw", "secret", "_token", "_key"),
        # In a variable's assignment, an option or quotes, letters alone are a secret too.
        r"((?:\b[A-Z_]{0,60}(?:PASSWORD|PASSWD|SECRET|_TOKEN|(?:API|ACCESS|SECRET)_KEY)=|--password=)[\"']?"
        r"|(?i:passw(?:or)?d)[\"']?[ \t]*[:=][ \t]*[\"'])(?![$<{\[(])[^\s\"'`]{6,}",
        rf"\1{SECRET}",
    ),
    (("hooks.slack.com",), r"(hooks\.slack\.com/\w+/)[\w/]{20,}", rf"\1{SECRET}"),
    (("@",), r"<[^\s<>@]{1,100}@[^\s<>@]{1,200}>", f"<{ADDRESS}>"),
    (
        ("@",),
        r"(?<![\w.%+-])(?!git@)[\w.%+-]{1,100}+(?:\[bot\])?@(?!\dx\.)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?![\w-])",
        ADDRESS,
    ),
)  # fmt: skip
_HINTED = [(hint, number) for number, (hints, _, _) in enumerate(_RULES) for hint in hints]


def redact(text: str) -> str:
    """The text as it may be stored. Quotes are checked against this form of their source."""
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, SECRET, text)
    lowered = text.lower()
    if hinted := [each for each in _HINTED if each[0] in lowered]:
        lines, lowered_lines = text.split("\n"), lowered.split("\n")
        due = {(rule, number) for hint, rule in hinted for number, line in enumerate(lowered_lines) if hint in line}
        for rule, number in sorted(due):
            _, pattern, replacement = _RULES[rule]
            lines[number] = re.sub(pattern, replacement, lines[number])
        text = "\n".join(lines)
    return text.replace("\0", "")


def without_private(text: str) -> str:
    """The text without what lies between `<private>` tags, which may nest. One left open hides the rest."""
    kept, depth = [], 0
    for position, piece in enumerate(re.split(_PRIVATE_TAG, text)):
        if position % 2:
            depth = max(0, depth - 1) if piece.startswith("</") else depth + 1
        elif not depth:
            kept.append(piece)
    return "".join(kept)
