"""Tells by its name whether a file usually holds secrets."""

import re
from itertools import pairwise

_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".azure", ".password-store", ".secrets"}
_PLACES = {(".git", "config"), (".docker", "config.json"), (".config", "gcloud"), (".config", "gh")}
_NAME = re.compile(
    r"""
    \.env(?:[._-].*)? | .*\.env | \.envrc | \.dev\.vars
    | id_(?:rsa|dsa|ecdsa|ed25519)[^.]*
    | .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)
    | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|vault-token|s3cfg|boto) | kubeconfig
    | \.[a-z_]*_history
    | (?:.*[._-])?(?:credentials?|secrets?|api[_-]?keys?)(?:\.(?:json|ya?ml|toml|ini|cfg|conf|txt|xml|csv|properties))?
    | (?:client_secret|service[_-]?account).*\.json | (?:auth|token)\.json
    """,
    re.VERBOSE | re.DOTALL,
)
_SAMPLE = re.compile(r"[._-](?:example|sample|template|dist)(?:\.|$)")
_COPY = re.compile(r"(?:~|\.(?:bak|backup|old|orig))$")


def holds_secrets(path: str) -> bool:
    """For a file that exists, ask through a Guard, which knows its other names."""
    parts = path.lower().split("/")
    if _FOLDERS.intersection(parts) or _PLACES.intersection(pairwise(parts)):
        return True
    return bool(_NAME.fullmatch(_COPY.sub("", parts[-1]))) and not _SAMPLE.search(parts[-1])
