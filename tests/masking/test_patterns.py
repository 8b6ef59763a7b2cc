import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safari.masking import DEFAULT_MASK, NO_MASK

# Keys are put together here, so that secret scanners find none in this file.
RANDOM = "Zq7" + "x4Lm9Tb2" * 4
SECRETS = [
    *((f"key {prefix}", RANDOM, " ok") for prefix in ("sk-", "ghp_", "github_pat_", "hf_", "glpat-", "AIza")),
    *(("\n" + prefix, RANDOM, "") for prefix in ("sk-", "sk_live_", "xoxb-", "ya29.", "gsk_", "npm_")),
    ("sk-", "ant-api03-" + RANDOM, ""),
    ("sk-", "proj-" + "abcdefgh" * 4, ""),
    ("id AK" + "IA", "Q7ZL4M9TB2XWCD3F", "."),
    ("jwt eyJ", "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + RANDOM, " ok"),
    ("-----BEGIN RSA PRIVATE " + "KEY-----\n", RANDOM + "==", "\n-----END RSA PRIVATE KEY-----"),
    ("-----BEGIN PRIVATE " + "KEY-----\n", RANDOM, ""),
    ("Authorization: Bearer ", RANDOM, "\nAccept: */*"),
    ('{"Authorization": "Basic ', "dXNlcjpwYXNz", '"}'),
    ("Cookie: ", f"session={RANDOM}; theme=dark", "\nHost: a"),
    ("postgres://app:", "p@ss:w0rd", "@db/main"),
    ("redis://:", "swordfish", "@cache"),
    ("https://a.example/v1?key=", RANDOM, "&q=1"),
    ("https://a.example/b?sv=1&sig=", RANDOM + "%3D", ""),
    ("curl -u admin:", "swordfish", " https://a.example"),
    ("mysql -u root -p", "swordfish", " main"),
    ("sshpass -p ", "swordfish", " ssh a"),
    ("login --password ", "swordfish", " --verbose"),
    ("login --api-key=", "abc123def456", ""),
    ("export DB_PASSWORD=", "swordfish", "\nls"),
    ("DB_PASS=", "a1&b2(c3)", "\n"),
    ("PGPASSWORD=", "password123", " psql"),
    ("AWS_SECRET_ACCESS_KEY=", "wJal/K7MD+" + RANDOM, ""),
    ("aws_session_token      = ", RANDOM * 40, "\n"),
    ("STRIPE_KEY=", RANDOM, ""),
    ("Server=db;Password=", "swordfish", ";Port=1"),
    ("db:\n  password: ", "swordfish", "\n  port: 1"),
    ('{"password": "', "$ecret with spaces", '"}'),
    ('{"password": "', "sésame", '"}'),
    ('{"accessToken": "', RANDOM * 40, '"}'),
    ('{"client_secret": "', "cut-short-9f8e7d", ""),
    ("connect(password='", "abc", "')"),
    ('os.environ["API_KEY"] = "', "my-own-value", '"'),
    ('api_key: str = "', "abc123def456", '"'),
    ("<password>", "hunter22", "</password>"),
    ("**Password:** `", "hunter22", "`"),
    ("İ my password is ", "hunter22", " thanks"),
    ("x-api-key: ", RANDOM, ""),
    ('{"token": ["', RANDOM, '"]}'),
    ('{"text": "password: ', "swordfish", '"}'),
]
ORDINARY = [
    "The password is wrong, and the token has expired.",
    "Invalid password: try again",
    "token = lexer.next_token()",
    "tokens.push(Token::Percent);",
    "def login(user, password: str, token: Token | None = None):",
    "connect(user=user, password=password, token=token)",
    "connect(password=pw)",
    "check(password=password1, old=password2)",
    "self.password = form.cleaned_data['password']",
    "env = {'MYSQL_PWD': password}",
    'getpass("Password: ")',
    'print("password: " + shown + "!")',
    '{"bad_password": "Your password is too short."}',
    "PWD=/home/me/project",
    "API_KEY=$API_KEY TOKEN=${TOKEN} PASSWORD=<your password>",
    'api_key = os.environ["OPENAI_API_KEY"]',
    '{"eos_token": "<|endoftext|>", "max_token": 12345678, "cost_per_token": 0.0000025}',
    'cache_key = "5d41402abc4b2a76b9719d911017c592"',
    "GOOGLE_CREDENTIALS=/etc/app/account1.json",
    "first_pass = 'done'",
    "task-1234567890123456789 and risk-ASSESSMENT-of-the-year",
    '<label class="sk-toggleable__label-arrow">',
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "https://a.example:8080/users/@me and postgres://app:${PASSWORD}@db",
    "docker run -u 1000:1000 image",
    "mysql -u root -p main",
    "mysql shop\nfind . -print0",
    "the bearer of bad news, or Bearer authentication",
    "-----BEGIN PRIVATE " + "KEY----- starts the file",
]


@pytest.mark.parametrize(("before", "secret", "after"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_and_nothing_else(before, secret, after):
    masked = before + "*" * len(secret) + after
    assert DEFAULT_MASK(before + secret + after) == masked
    assert DEFAULT_MASK(masked) == masked


@pytest.mark.parametrize(("before", "secret", "after"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_in_json_within_json(before, secret, after):
    text = before + secret + after
    for _ in range(2):
        text = json.dumps({"output": text})
        assert secret.strip()[-6:] not in DEFAULT_MASK(text)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_and_prose_are_left_alone(text):
    assert DEFAULT_MASK(text) == text


PIECES = [
    "password",
    "token",
    "sk-",
    "=",
    ": ",
    '"',
    "\\",
    "\n",
    " ",
    "İ",
    "\ud800",
    "😀",
    "://",
    "@",
    RANDOM,
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join))
def test_a_mask_only_turns_characters_into_asterisks(text):
    assert all(new in (old, "*") for old, new in zip(text, DEFAULT_MASK(text), strict=True))


@pytest.mark.parametrize(
    "unit",
    [
        "token=",
        "password:'",
        'token:\\"',
        "-eyJ",
        "sk-",
        "://a:",
        "-u a",
        "mysql ",
        "pwd ",
        "\\",
        "secret:/",
        "Cookie: ",
        "'@a identified by ",
        "password=a.",
        "pass_",
        "curl '",
        "git -u a:",
        "curl \\",
        '"-p", ',
        "'-p',\"",
        "a,password,b\n",
        "token|a",
        "$ cat token\nab1\n",
        '{"a": "password", "value": ',
        "- kind: secret\n  data:\n",
        '("password", "1',
    ],
)
def test_a_secret_is_found_after_a_long_hostile_run(unit):
    """Quadratic time would take minutes here."""
    assert DEFAULT_MASK(unit * (60_000 // len(unit)) + f"\n sk-{RANDOM}").endswith("*" * len(RANDOM))


def test_json_keys_mark_their_values():
    value = {
        "password": 'a"b\\c',
        "headers": {"Authorization": "Basic dXNlcjpwYXNz"},
        "db": [{"passcode": 123456, "port": 5432, "password": None, "has_password": True}],
        "note": f"use sk-{RANDOM}",
        7: "seven",
    }
    assert DEFAULT_MASK.json(value) == {
        "password": "*****",
        "headers": {"Authorization": "Basic ************"},
        "db": [{"passcode": "******", "port": 5432, "password": None, "has_password": True}],
        "note": "use sk-" + "*" * len(RANDOM),
        7: "seven",
    }


def test_a_value_is_masked_where_the_same_text_repeats_it():
    assert (
        DEFAULT_MASK("password=hunter22, but hunter22 was refused")
        == "password=********, but ******** was refused"
    )


def test_masking_can_be_turned_off():
    assert [each("password=hunter22") for each in (DEFAULT_MASK, NO_MASK)] == [
        "password=********",
        "password=hunter22",
    ]
