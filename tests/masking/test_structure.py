"""A secret whose name heads its column, is in its command, or is in a sibling field."""

import json

import pytest

import safari
from safari.masking import DEFAULT_MASK, Mask
from support.nightly import calling, write_runs

VALUE = "kT4vexQ9mLp2Rw7zHc5n"
FORMS = [
    "host,password,port\nlion,§,22",
    "name,password\nAda Byron,§\n",
    "id,name,password\n1,,§\n",
    '"user","api_key"\r\n"ada","§"\r\n',
    'note,secret,team\n"one, two",§,blue',
    "user;passwort\nada;§",
    "user\ttoken\nada\t§",
    "ada|x\nuser|password\nada|§",
    "| Host | **API key** |\n|:--|--:|\n| lion | `§` |",
    "+------+----------+\n| user | password |\n+------+----------+\n| ada  | § |\n+------+----------+",
    " name | secret \n------+--------\n ada  | §\n(1 row)",
    "NAME    TOKEN                   AGE\nlion    §    3d",
    "$ printenv DEPLOY_TOKEN\n§\n$ ls",
    "ada@lion:~$ cat keys/api_key.txt\n§",
    "$ echo $MAIL_PASSWORD\r\n§\r\n",
    ">>> os.environ['SHOP_SECRET']\n'§'",
    "Your new API key is shown only once:\n\n  §\n",
    '{"name": "MAIL_PASSWORD", "scope": "ci", "value": "§"}',
    '{"text": "§", "selector": "#password"}',
    "{'label': 'Password field', 'text': '§'}",
    '<input name="password" type="text" value="§">',
    'type_into(field="Password", text="§")',
    "- value: §\n  name: MAIL_PASSWORD\n- name: PORT\n  value: 25",
    "kind: Secret\nmetadata:\n  name: mail\ndata:\n  relay: §",
    "settings.put('mail.password', '§')",
    'page.get_by_label("Password").fill("§")',
]
HARMLESS = [
    "model,tokens,cost\nsmall,18234,0.12",
    "user,password\nada,required\nbob,********",
    "user,password_changed_at\nada,2024-03-01T10:00:00Z",
    "| Option | Password |\n|---|---|\n| login | optional |",
    "| Token | Meaning |\n|---|---|\n| IDENTIFIER | a name |",
    "NAME    SECRET         AGE\nlion    lion-tls-v2    3d",
    "from auth import user, password, session\nfrom hashlib import md5, sha256, sha512",
    "$ ls secrets\nnotes2024.txt",
    "$ grep -c password setup.py\n12",
    "$ printenv DEPLOY_TOKEN\n$ ls",
    f"$ git rev-parse HEAD\n{VALUE}",
    '{"name": "password", "type": "string", "text": "Enter it twice"}',
    f'[{{"name": "password", "required": true}}, {{"name": "build", "value": "{VALUE}"}}]',
    f"- name: MAIL_PASSWORD\n  valueFrom: vault\n- name: BUILD\n  value: {VALUE}",
    '<input name="password" type="text" value="Κωδικός">',
    'fields = ("password", "address1")',
]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_value_is_masked(form):
    text, masked = form.replace("§", VALUE), form.replace("§", "*" * len(VALUE))
    assert DEFAULT_MASK(text) == masked
    assert DEFAULT_MASK(json.dumps({"output": text})) == json.dumps({"output": masked})


@pytest.mark.parametrize("password", ["!Walrus-77", "2024Walrus", "Wal#rus9", "Password123!"])
@pytest.mark.parametrize("form", ["user,password\nada,§", "$ printenv DB_PASSWORD\n§"])
def test_a_password_may_start_with_any_character(form, password):
    assert DEFAULT_MASK(form.replace("§", password)) == form.replace("§", "*" * len(password))


@pytest.mark.parametrize("text", HARMLESS)
def test_a_look_alike_is_left_alone(text):
    for spelling in (text, json.dumps({"output": text}, ensure_ascii=False)):
        assert DEFAULT_MASK(spelling) == spelling


def test_every_row_of_a_table_is_masked():
    rows = "".join(f"user{number},{VALUE}{number}\n" for number in range(300))
    assert VALUE not in DEFAULT_MASK(f"user,password\n{rows}")


@pytest.mark.parametrize(
    ("call", "is_secret"),
    [
        (("bash", {"command": "printenv DEPLOY_TOKEN"}, VALUE), True),
        (("read_file", {"path": "/run/db_password"}, {"content": VALUE}), True),
        (("get_secret", {"name": "mail"}, {"value": VALUE}), True),
        (("type", {"element": "Password field", "text": VALUE}, "ok"), True),
        (("bash", {"command": "printenv BUILD_ID"}, VALUE), False),
        (("get_secret", {"name": "mail"}, {"request": VALUE}), False),
    ],
)
def test_a_tool_call_names_a_secret_for_the_whole_run(tmp_path, call, is_secret):
    path = write_runs(tmp_path / "run.jsonl", [calling([call, ("note", {"words": VALUE}, "ok")], False)])
    (run,) = safari.load(path)
    assert (VALUE not in repr(DEFAULT_MASK.run(run).steps)) == is_secret


def test_text_with_a_lone_surrogate_is_masked():
    text = f"\ud83d Quill\nuser,password\nada,{VALUE}"
    assert Mask(["Quill"])(text) == f"\ud83d *****\nuser,password\nada,{'*' * len(VALUE)}"
