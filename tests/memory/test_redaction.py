import pytest

from engram.core.redaction import redact, without_private

# Put together here, so that no scanner takes this file for a leak.
VALUE = "Zq7" * 12


@pytest.mark.parametrize(
    "text",
    [
        "export OPENAI_API_KEY=sk-proj-{}",
        "postgres://shop:{}@db/orders",
        "git clone https://0{}@example.com/acme/shop",
        "https://example.com/a?access_token={}&page=2",
        "curl -s -u admin:{} https://example.com",
        "mysql -u root -p{} shop",
        "Authorization: token {}",
        "my password is {}",
        "AccountName=shop;AccountKey={}==;",
        "use sk_test_{} or gsk_{}",
        "SG.{}.{}",
    ],
)
def test_a_secret_goes_and_the_rest_stays(text):
    secret = text.replace("{}", VALUE)
    assert VALUE not in redact(secret)
    assert "[secret]" in redact(secret)
    assert ("example.com" in redact(secret)) == ("example.com" in text)


@pytest.mark.parametrize(
    "text",
    [
        "The password is required, and the token is base64-encoded.",
        "token: required",
        "mysql -u root -p shop && mkdir -p backups",
        "curl -u admin:$PASSWORD https://example.com",
        "git@github.com:acme/shop.git and react@18.2.0",
        "See task_test_runner_configuration and msg.send()",
    ],
)
def test_prose_and_code_stay(text):
    assert redact(text) == text


def test_a_private_tag_may_have_attributes_and_a_placeholder_is_no_tag():
    assert without_private('a <private reason="hr">b</private> <private key> c') == "a  <private key> c"
