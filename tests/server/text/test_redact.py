import re
from string import ascii_letters, digits

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.redaction.samples import samples
from reflexion.text.clean import storable
from reflexion.text.redact import REDACTED, redact, secrets_in, secrets_of

SECRET = "Zq7xW2mK9pL4vB8nR3tY6cD1fG5hJ0sA"
KEY_LINE = (SECRET * 2).replace("0", "+")
LABELLED = [
    "curl -H 'Authorization: Bearer {}' localhost",
    "Authorization: Basic {}",
    "{{'authorization': 'token {}'}}",
    "postgres://admin:{}@db.internal/shop",
    "redis://:{}@cache:6379",
    "https://{}@github.com/acme/api",
    "API_KEY={} make deploy",
    "export AWS_SECRET_ACCESS_KEY='{}'",
    "STRIPE_KEY={}",
    "credentials=Login(password={} user=ann)",
    "credentials={{password={} }}",
    '{{"password": "{}", "user": "ann"}}',
    '{{\\"client_secret\\": \\"{}\\"}}',
    "  db_password: {}",
    'apiKey = "{}"',
    "os.environ['GITHUB_TOKEN'] = '{}'",
    "login failed with password: {}",
    "Server=db;Pwd={};",
    "//packages.example/:_authToken={}",
    "GET /v1/items?access_token={}",
    "deploy --token {} --force",
    "deploy --api-key={}",
    "curl -s -u ann:{} localhost",
    "mysql -u root -p{} shop",
    "mysql -h mysql.internal -p{} shop",
    "curl -A curl/8 -u ann:{} localhost",
    "Cookie: session={}",
    "x-api-key: {}",
    "key sk-ant-api03-{}",
    "ghp_{}",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.{}",
]


@pytest.mark.parametrize("template", LABELLED)
def test_a_secret_is_removed(template):
    cleaned = redact(template.format(SECRET))
    assert REDACTED in cleaned
    assert SECRET[:6] not in cleaned
    assert SECRET[-6:] not in cleaned


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("API_KEY=abc.def-ghi/jkl+m== next", f"API_KEY={REDACTED} next"),
        ("mysql://ann:p@ss/w0rd@db/shop", f"mysql://ann:{REDACTED}@db/shop"),
        ("password='two words' next", f"password='{REDACTED}' next"),
        ("PGPASSWORD=hunter psql", f"PGPASSWORD={REDACTED} psql"),
        (f"TOKEN={SECRET}\nbad key {SECRET}", f"TOKEN={REDACTED}\nbad key {REDACTED}"),
    ],
)
def test_all_of_the_secret_goes_and_nothing_else(text, cleaned):
    assert redact(text) == cleaned


@pytest.mark.parametrize(
    "key",
    [
        f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_LINE}\nZq7x==\n-----END RSA PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\\n{KEY_LINE}\\nZq7x==\\n-----END PRIVATE KEY-----",
        f"-----BEGIN OPENSSH PRIVATE KEY-----\n  {KEY_LINE}\n  {KEY_LINE}",
        f"{KEY_LINE}\n{KEY_LINE}\nZq7x==\n-----END EC PRIVATE KEY-----",
    ],
    ids=["whole", "in JSON", "end cut off", "start cut off"],
)
def test_a_private_key_is_removed_and_the_error_after_it_is_kept(key):
    cleaned = redact(f"loading\n{key}\nValueError: bad key")
    assert "Zq7x" not in cleaned
    assert cleaned.endswith("ValueError: bad key")


@pytest.mark.parametrize(
    "text",
    [
        "fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:" + "ab12" * 16,
        "Never log a password, and rotate the token when the secret leaks.",
        'FATAL: password authentication failed for user "ann"',
        "The password: it must be hashed.",
        "Send a Bearer token in the Authorization header.",
        "invalid token: expired",
        "SyntaxError: Unexpected token: 'export'",
        "KeyError: 'api_key'",
        "def login(token: str, password: bytes | None = None):",
        "client = Client(api_key=os.environ['KEY'], token=token)",
        "password = get_password(user)",
        "max_tokens=8000",
        "API_KEY=$API_KEY",
        "GET /items?token=REDACTED",
        "Token::Ident expected",
        "http://localhost:8080/users/@ann",
        "git@github.com:acme/api.git",
        "pip install sk-learn-compatible-wrappers",
        "the --password flag is required",
        "PWD=/home/ann/shop",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


def test_the_labelled_secrets_are_removed():
    cleaned = [(each, redact(each.text)) for each in samples("secrets", seed=0)]
    assert [text for each, text in cleaned if each.leaks_in(text) or redact(text) != text] == []


def test_the_labelled_harmless_texts_stay_whole():
    texts = [each.text for each in samples("harmless", seed=0)]
    assert [redact(text) for text in texts if redact(text) != text] == []


def test_colours_neither_hide_a_secret_nor_go_with_it():
    text = f"\x1b[1mtoken\x1b[0m={SECRET[:9]}\x1b[31m{SECRET[9:]}\x1b[0m sent {SECRET}"
    assert secrets_in(text) == [SECRET]
    assert redact(text) == f"\x1b[1mtoken\x1b[0m={REDACTED}\x1b[0m sent {REDACTED}"


def test_a_long_secret_is_removed_to_its_end():
    assert redact(f"token={SECRET * 100} next") == f"token={REDACTED} next"
    assert redact(f'token="{SECRET * 100}" next') == f'token="{REDACTED}" next'


SECRETS = st.text(ascii_letters + digits, min_size=20, max_size=60).map(lambda text: f"Z7{text}")
NOISE = st.lists(
    st.sampled_from([*" :=\n/@'\"\\{(", "token", "Bearer ", "--password ", "a://", "x1", "İ", "失"])
).map("".join)


@given(NOISE, st.sampled_from(LABELLED), SECRETS, NOISE)
def test_any_secret_goes_whatever_the_lines_around_it_hold(before, template, secret, after):
    assert secret not in redact(f"{before}\n{template.format(secret)}\n{after}")


@given(st.sampled_from(LABELLED), SECRETS)
def test_what_is_left_tells_nothing_of_the_secret(template, secret):
    assert redact(template.format(secret)) == redact(template.format(SECRET))


@given(st.lists(st.sampled_from(LABELLED), max_size=4), SECRETS)
def test_a_second_pass_over_redacted_secrets_changes_nothing(templates, secret):
    cleaned = redact("\n".join(each.format(secret) for each in templates))
    assert redact(cleaned) == cleaned


@given(NOISE)
def test_text_is_only_ever_replaced_by_the_mark(text):
    kept = map(re.escape, redact(text).split(REDACTED))
    assert re.fullmatch(".+".join(kept), text, re.DOTALL)


def test_the_values_of_secret_variables_are_known():
    environment = {"NPM_TOKEN": SECRET, "PATH": "/usr/bin", "SSH_KEY": "/home/ann/.ssh/id"}
    assert secrets_of(environment) == [SECRET]


def test_text_that_no_database_takes_is_replaced():
    assert storable("a\0b\ud800 失败") == "a\ufffdb\ufffd 失败"
