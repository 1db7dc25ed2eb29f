"""Near copies: articles that differ by little more than a headline, a correction or an added line.

A text is a set of shingles, which are its runs of 24 bytes. Those with the least hashes are a sample of the set that
is the same for any two texts, so it shows how much of one is in the other. The first few are also terms of the keyword
index, called marks, by which a copy is found. Numbers count, so that two days' reports from one template stay apart.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, MutableMapping, Sequence
from typing import NamedTuple

import numpy as np

from tandem.content.text import plain_text
from tandem.schemas.keywords import HASH_BITS, IndexedArticle, Term, hash_of, hashes_of

SHINGLE_BYTES = 24
SAMPLE = 128
MARKS = 4
SHORTEST_BODY = 100  # bytes. A shorter one, such as a list of genres, says too little without the title
SHORTEST_TEXT = 40
SHARED = 0.9  # of the shorter text
ADDED_SHARE, ADDED_LINE = 0.15, 200  # what the longer text may have besides: a share of it, or that many bytes
MOST_SUSPECTS = 20

_NOT_A_LETTER = re.compile(r"[\W_]+")
_ODD_MULTIPLIER = 0x9E3779B97F4A7C15


class Copied(NamedTuple):
    """An article that has near copies."""

    article_id: str
    copies: Sequence[str]
    story: int  # the number that they get if none of them has one yet

    @staticmethod
    def of(article: IndexedArticle, copies: Sequence[str]) -> "Copied":
        return Copied(article.article_id, copies, hash_of(article.fingerprint.hex()))


def fingerprint_of(title: str, body: str) -> tuple[bytes, int]:
    """The sample, and the number of shingles. Spaces, punctuation, markup and letter case make no difference."""
    if len(text := _letters(body)) < SHORTEST_BODY:
        text = _letters(title) + text
    if len(text) < SHORTEST_TEXT:
        return b"", 0
    hashes = np.zeros(len(text) - SHINGLE_BYTES + 1, np.uint64)
    for offset in range(0, SHINGLE_BYTES, 8):
        hashes = (hashes ^ hashes >> 29 ^ np.ndarray(hashes.shape, "<u8", text, offset, (1,))) * _ODD_MULTIPLIER
    shingles = np.sort(((hashes ^ hashes >> 32) * _ODD_MULTIPLIER >> 32).astype("<u4"))
    shingles = shingles[np.concatenate([[True], shingles[1:] != shingles[:-1]])]
    return shingles[:SAMPLE].tobytes(), len(shingles)


def marks_of(article: IndexedArticle) -> list[int]:
    """The least hashes are all small, so they are spread over the terms' range."""
    least = np.frombuffer(article.fingerprint, "<u4")[:MARKS].tolist()
    return [(each + 1) * _ODD_MULTIPLIER % (1 << HASH_BITS) for each in least]


def suspects_of(article: IndexedArticle, terms: Mapping[int, Term]) -> list[int]:
    """The hashes of the articles that share its marks. A mark from a footer that many have counts for little."""
    votes = defaultdict[int, float](float)
    for term in (terms[mark] for mark in marks_of(article) if mark in terms):
        for other in hashes_of(term.entries).tolist():
            votes[other] += 1 / term.articles
    votes.pop(hash_of(article.article_id), None)
    return sorted(votes, key=votes.__getitem__, reverse=True)[:MOST_SUSPECTS]


def are_copies(one: IndexedArticle, other: IndexedArticle) -> bool:
    shorter, longer = sorted((one, other), key=lambda each: (each.shingles, each.fingerprint))
    added = longer.shingles - shorter.shingles
    if not shorter.shingles or added > max(ADDED_SHARE * longer.shingles, min(ADDED_LINE, shorter.shingles)):
        return False
    sample, theirs = (np.frombuffer(each.fingerprint, "<u4") for each in (shorter, longer))
    if longer.shingles > SAMPLE:  # Nothing is known of its hashes beyond its sample.
        sample = sample[sample <= theirs[-1]]
    return len(set(sample.tolist()).intersection(theirs.tolist())) >= SHARED * max(len(sample), 1)


def join_story(copied: Copied, stories: MutableMapping[str, int]) -> None:
    """Give an article and its copies one number in `stories`: the one that a copy already has, if any."""
    members = copied.article_id, *copied.copies
    story = next(filter(None, map(stories.get, members)), copied.story)
    stories.update((each, story) for each in members if not stories.get(each))


def _letters(text: str) -> bytes:
    return _NOT_A_LETTER.sub("", plain_text(text)).encode()
