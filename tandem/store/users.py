"""User vectors in the store, several to a row, because a row costs far more than its bytes.

Rows are the leaves of a trie on the low bits of the CRC-32 of the user's id. A leaf that outgrows `LEAF_BYTES` becomes
a fork with four children, so a row stays small however many users there are, and a crawler ends up alone in one.
A node's number is its bits of the hash, under a leading 1.
"""

import itertools
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from tandem.cooccurrence.vectors import UserVectors
from tandem.errors import DamagedError
from tandem.numeric.arrays import Array, starts_of
from tandem.schemas.tables import USERS
from tandem.schemas.user_layout import ENTRY, PLAIN_ENTRY
from tandem.store.base import Row, Rows
from tandem.store.cells import stamp, unstamp
from tandem.store.keys import row_keys

ROOT_BITS, FORK_BITS, HASH_BITS = 10, 2, 32
ROOTS = 1 << ROOT_BITS
LEAF_BYTES = 8192
USER_BYTES = 24  # roughly what a user takes besides their entries
ROOTS_PER_READ = 8
COLUMN = b"u:v"
FORK = b""
DAMAGED = "A stored row of users is damaged. Run `tandem rebuild`."


class _Leaf(msgspec.Struct, array_like=True, gc=False):
    ids: list[str]
    epochs: memoryview
    lengths: memoryview
    entries: memoryview
    full: bool = False  # whether the entries are `ENTRY`, or `PLAIN_ENTRY`


Hashes = TypeVar("Hashes", int, Array)

_NOBODY = UserVectors([""], np.zeros(1, np.int64), np.zeros(2, np.int64), np.zeros(0, ENTRY))
_LEAF = msgspec.msgpack.Decoder(_Leaf)
_PLAIN_PART = np.dtype({"names": ["plain"], "formats": [f"V{PLAIN_ENTRY.itemsize}"], "itemsize": ENTRY.itemsize})


def user_hashes(ids: Sequence[str]) -> Array:
    return np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.int64, len(ids))


class UserTable:
    def __init__(self, store: Rows, generation: str) -> None:
        self._store = store
        self._generation = generation
        self._forks: set[int] = set()  # a fork never becomes a leaf again, so this is never stale
        self._usual_bits = ROOT_BITS

    def read_each(self, ids: Sequence[str], riders: dict[bytes, Row] | None = None) -> list[UserVectors]:
        """Each user by themselves. For a request's one user, this takes a fifth of the time of `read_leaves`.

        `riders` are other rows of the table, by key. They are filled in, in the same trip.
        """
        found, waiting = dict.fromkeys(ids, _NOBODY), ids
        while waiting:
            ways = {user: self._way_to(user) for user in waiting}
            values, waiting, leaves = self._get(set(itertools.chain(*ways.values())), riders), [], set[int]()
            for user, way in ways.items():
                for node in way:
                    if (value := values.get(node)) != FORK:
                        break
                    self._forks.add(node)
                if value:
                    leaves.add(node)
                    self._usual_bits = node.bit_length() - 1
                elif value == FORK or node != way[0]:  # A child may have been read just before its parent forked.
                    waiting.append(user)
            for node in leaves:
                _pick_out(values[node], found)
        return list(map(found.__getitem__, ids))

    def read_leaves(self, ids: Sequence[str]) -> UserVectors:
        """These users, and all who share a row with them."""
        hashes, bits = user_hashes(ids), ROOT_BITS
        leaves: list[bytes] = []
        while len(hashes):
            nodes = _nodes(hashes, bits)
            leaves += self._fetch(set(nodes.tolist()))
            hashes, bits = hashes[self._are_forks(nodes)], bits + FORK_BITS
        return _decode(leaves)

    def read_roots(self, roots: Iterable[int]) -> UserVectors:
        """All the users under some roots."""
        nodes, bits = [ROOTS | root for root in roots], ROOT_BITS
        leaves: list[bytes] = []
        while nodes:
            leaves += self._fetch(nodes)
            forks = [node - (1 << bits) for node in nodes if node in self._forks]
            nodes = [fork + (branch << bits) for fork in forks for branch in range(1 << FORK_BITS, 2 << FORK_BITS)]
            bits += FORK_BITS
        return _decode(leaves)

    def __iter__(self) -> Iterator[UserVectors]:
        for first in range(0, ROOTS, ROOTS_PER_READ):
            yield self.read_roots(range(first, first + ROOTS_PER_READ))

    def write(self, vectors: UserVectors, epoch: int) -> None:
        """Write whole leaves: all the users that `read_leaves` gave, and any new ones."""
        leaves, new_forks = self._place(
            user_hashes(vectors.ids), USER_BYTES + PLAIN_ENTRY.itemsize * np.diff(vectors.starts)
        )
        order = np.argsort(leaves, kind="stable")
        vectors = vectors.take(order)
        nodes, firsts = np.unique(leaves[order], return_index=True)
        bounds = np.append(firsts, len(order))
        stored = _narrowed(vectors.entries)
        users, offsets = bounds.tolist(), (vectors.starts[bounds] * stored.itemsize).tolist()
        epochs, lengths = vectors.epochs.astype("<i8").data, np.diff(vectors.starts).astype("<i4").data
        entries = stored.view(np.uint8).data
        rows: list[Row] = []
        for leaf in range(len(nodes)):
            span = slice(users[leaf], users[leaf + 1])
            fields = vectors.ids[span], epochs[span], lengths[span], entries[offsets[leaf] : offsets[leaf + 1]]
            rows.append(stamp(COLUMN, epoch, msgspec.msgpack.encode((*fields, stored.dtype == ENTRY))))
        self._store.put(USERS, dict(zip(row_keys(self._generation, nodes.tolist()), rows, strict=True)), epoch)
        # Children before parents: until its fork is written, the old leaf stands, and a replay starts from it.
        for forks in reversed(new_forks):
            self._store.put(USERS, dict.fromkeys(row_keys(self._generation, forks), stamp(COLUMN, epoch, FORK)), epoch)
            self._forks.update(forks)

    def _place(self, hashes: Array, sizes: Array) -> tuple[Array, list[list[int]]]:
        """Each user's leaf, and level by level the nodes that become forks."""
        leaves, users = np.zeros(len(hashes), np.int64), np.arange(len(hashes))
        new_forks = []
        for bits in range(ROOT_BITS, HASH_BITS + 1, FORK_BITS):
            leaves[users] = _nodes(hashes[users], bits)
            nodes, which, members = np.unique(leaves[users], return_inverse=True, return_counts=True)
            known = self._are_forks(nodes)
            full = (np.bincount(which, sizes[users], len(nodes)) > LEAF_BYTES) & (members > 1) & (bits < HASH_BITS)
            new_forks.append(nodes[full & ~known].tolist())
            users = users[(full | known)[which]]
            if not len(users):
                break
        return leaves, new_forks

    def _way_to(self, user: str) -> list[int]:
        """From the first node that is not known to be a fork, down to the depth at which the last user was found.

        A large site has too many forks to know them all, and each unknown one would cost a request another trip.
        """
        hashed, bits = zlib.crc32(user.encode()), ROOT_BITS
        while _nodes(hashed, bits) in self._forks:
            bits += FORK_BITS
        return [_nodes(hashed, each) for each in range(bits, max(bits, self._usual_bits) + 1, FORK_BITS)]

    def _fetch(self, nodes: Iterable[int]) -> list[bytes]:
        """The leaves among `nodes`. The forks among them are remembered."""
        unknown = [node for node in nodes if node not in self._forks]
        values = self._get(unknown) if unknown else {}
        self._forks.update(node for node, value in values.items() if value == FORK)
        return [value for value in values.values() if value != FORK]

    def _get(self, nodes: Collection[int], riders: dict[bytes, Row] | None = None) -> dict[int, bytes]:
        keys = dict(zip(row_keys(self._generation, nodes), nodes, strict=True))
        rows = self._store.get(USERS, [*keys, *riders] if riders else keys, "u")
        if riders:
            riders |= {key: rows.pop(key) for key in riders if key in rows}
        return {keys[key]: unstamp(row, COLUMN)[1] for key, row in rows.items()}

    def _are_forks(self, nodes: Array) -> Array:
        return np.fromiter(map(self._forks.__contains__, nodes.tolist()), np.bool_, len(nodes))


def _nodes(hashes: Hashes, bits: int) -> Hashes:
    return hashes & ((1 << bits) - 1) | 1 << bits


def _narrowed(entries: Array) -> Array:
    """The entries as they are stored: without the fields that none of them uses."""
    if entries["lead"].any() or entries["type"].any():
        return entries
    return np.ascontiguousarray(entries.view(_PLAIN_PART)["plain"])


def _widened(content: bytearray, *, full: bool) -> Array:
    if full:
        return np.frombuffer(content, ENTRY)
    plain = np.frombuffer(content, _PLAIN_PART["plain"])
    entries = np.zeros(len(plain), ENTRY)
    entries.view(_PLAIN_PART)["plain"] = plain
    return entries


def _pick_out(value: bytes, wanted: dict[str, UserVectors]) -> None:
    """Fill in those of the wanted users whom a leaf holds."""
    try:
        leaf = _LEAF.decode(value)
        lengths, size = np.frombuffer(leaf.lengths, "<u4").tolist(), (ENTRY if leaf.full else PLAIN_ENTRY).itemsize
        if len(lengths) != len(leaf.ids) or size * sum(lengths) != len(leaf.entries):
            raise ValueError
        for user in wanted.keys() & leaf.ids:
            first = sum(lengths[: (at := leaf.ids.index(user))])
            entries = _widened(bytearray(leaf.entries[size * first : size * (first + lengths[at])]), full=leaf.full)
            epochs = np.frombuffer(leaf.epochs, "<i8", 1, 8 * at)
            wanted[user] = UserVectors([user], epochs, np.array([0, lengths[at]]), entries)
    except (msgspec.DecodeError, ValueError):
        raise DamagedError(DAMAGED) from None


def _decode(values: Sequence[bytes]) -> UserVectors:
    try:
        leaves = sorted(map(_LEAF.decode, values), key=lambda leaf: leaf.full)
        runs = [
            _widened(bytearray().join([leaf.entries for leaf in run]), full=full)
            for full, run in itertools.groupby(leaves, lambda leaf: leaf.full)
        ]
        entries = runs[0] if len(runs) == 1 else np.concatenate([np.zeros(0, ENTRY), *runs])
        epochs = np.frombuffer(bytearray().join([leaf.epochs for leaf in leaves]), "<i8")
        lengths = np.frombuffer(b"".join([leaf.lengths for leaf in leaves]), "<u4")
        vectors = UserVectors([user for leaf in leaves for user in leaf.ids], epochs, starts_of(lengths), entries)
        if not (len(vectors.ids) == len(epochs) == len(lengths) and vectors.starts[-1] == len(entries)):
            raise ValueError
        return vectors
    except (msgspec.DecodeError, ValueError):
        raise DamagedError(DAMAGED) from None
