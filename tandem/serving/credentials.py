"""Telling who is calling, from a key or a signed token."""

import functools
import hashlib
import logging
import math
import time
import warnings
from typing import Literal, NamedTuple

from starlette.exceptions import HTTPException

from tandem.schemas.events import MAX_ID_LENGTH
from tandem.settings.api import Api

log = logging.getLogger(__name__)

CACHED_TOKENS = 20_000
LONGEST_TOKEN = 4096
SHORTEST_SAFE_KEY = 32
WRONG = "The API key is missing or wrong."

Role = Literal["admin", "site", "public", "token"]


class Caller(NamedTuple):
    role: Role
    user_id: str | None = None  # whom a token is for
    expires: float = math.inf

    @property
    def is_browser(self) -> bool:
        """Whether any visitor of the site could be calling."""
        return self.role in ("public", "token")


ADMIN = Caller("admin")


class Credentials:
    def __init__(self, settings: Api) -> None:
        self._by_digest = {_digest(each.key.encode()): Caller(each.scope) for each in settings.keys.values()}
        if settings.key:
            self._by_digest[_digest(settings.key.encode())] = ADMIN
        self._signing_keys = [each.key for each in settings.keys.values() if each.scope == "site"]
        self._verified = functools.lru_cache(CACHED_TOKENS)(self._verify)  # which remembers no refusal
        if self._signing_keys:
            import jwt  # It brings in cryptography, which a server without tokens need not hold in memory.

            warnings.simplefilter("ignore", jwt.InsecureKeyLengthWarning)
        for name, each in settings.keys.items():
            if each.scope == "site" and len(each.key) < SHORTEST_SAFE_KEY:
                log.warning("api.keys.%s is short enough to be guessed from a token. Use 32 random characters.", name)

    def identify(self, given: bytes) -> Caller:
        """Or else raise a 401. Keys are looked up by their digests, so the time that it takes tells nothing of them."""
        caller = self._by_digest.get(_digest(given)) or self._verified(given)
        if caller.expires <= time.time():
            raise _refusal("The token has expired.")
        return caller

    def _verify(self, token: bytes) -> Caller:
        import jwt

        for key in self._signing_keys if len(token) <= LONGEST_TOKEN else ():
            try:
                # `identify` checks the expiry, and a site's clock may be ahead of ours when it sets `iat`.
                claims = jwt.decode(
                    token, key, ["HS256"], {"verify_exp": False, "verify_iat": False, "verify_sub": False}
                )
            except (jwt.ImmatureSignatureError, jwt.InvalidAudienceError):
                raise _refusal("The token is not valid yet, or its `aud` names another service.") from None
            except (jwt.PyJWTError, RecursionError):
                continue
            user, expires = claims.get("sub"), claims.get("exp")
            if type(user) not in (str, int) or not 0 < len(str(user)) <= MAX_ID_LENGTH:
                raise _refusal("A token needs `sub`, the user's id.")
            if not (isinstance(expires, int | float) and expires < 10**11):
                raise _refusal("A token needs `exp`, the Unix time in seconds at which it expires.")
            return Caller("token", str(user), expires)
        is_token = token.startswith(b"eyJ")
        raise _refusal("The token was not signed with a site key and HS256, or was changed." if is_token else WRONG)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _refusal(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
