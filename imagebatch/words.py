"""Which tags are words, and the one spelling that each word has. Any other tag is an id, and stays as it was typed."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import Column, mask

_BETWEEN_WORDS = re.compile(r"[\s_\-'’&.,/()]+")
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and in India's scripts
_NEVER_RESPELLED = r"[0-9]|^[a-z]+([ _-][a-z]+)*$"  # nearly all tags, which then cost no call of Python's


def is_word(tag: str) -> bool:
    """A word or a phrase. A digit, a symbol or capitals amid small letters, as in "aXbQ", mark an id."""
    parts = [part for part in _BETWEEN_WORDS.split(unicodedata.normalize("NFKC", tag)) if part]
    return bool(parts) and all(_is_letters(part) and _is_cased_as_a_word(part) for part in parts)


def _is_letters(text: str) -> bool:
    return all(unicodedata.category(character)[0] in "LM" or character in _JOINERS for character in text)


def _is_cased_as_a_word(text: str) -> bool:
    return text[1:] == text[1:].lower() or text == text.upper()


def spelling(tag: str) -> str:
    """Lower case, and not `casefold`, which would misspell "Fußball" and every Greek word that ends in sigma."""
    if not is_word(tag):
        return tag
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", tag).strip().lower())


def spellings(tags: Column) -> Column:
    """`spelling` of each. Where none changes, the result is the very column that was given."""
    distinct = pc.unique(tags).drop_null()
    doubtful = distinct.filter(~mask(pc.match_substring_regex(distinct, _NEVER_RESPELLED)))
    changed = {tag: spelled for tag in doubtful.to_pylist() if (spelled := spelling(tag)) != tag}
    if not changed:
        return tags
    return pc.coalesce(pa.array(changed.values()).take(pc.index_in(tags, pa.array(changed.keys()))), tags)
