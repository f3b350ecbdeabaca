"""Keeping the values of secret-looking variables out of what is stored."""

import os
import re

MASK = "****"

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|APIKEY|COOKIE)(_|$)"
    r"|(^|_)(KEY|PASS|PAT|AUTH|DSN|WEBHOOK)(_|$)",
    re.IGNORECASE,
)
# A shorter value, such as "true", is a switch. Masking it would only spoil messages.
_SHORTEST_SECRET = 6
# An error may have been cut off in the middle of a secret.
_TELLING_START = 12


def is_secret(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def masked(text: str) -> str:
    secrets: set[str] = set()
    for name, value in os.environ.items():
        if is_secret(name):
            secrets.update((value, repr(value)[1:-1], *map(str.strip, value.splitlines())))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) < _SHORTEST_SECRET:
            break
        if secret[:_TELLING_START] in text:
            for length in range(len(secret), min(len(secret), _TELLING_START) - 1, -1):
                text = text.replace(secret[:length], MASK)
    return text
