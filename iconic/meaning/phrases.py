"""What the model is told that a tag means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from imagebatch.cells import texts
from imagebatch.errors import BadInput
from imagebatch.storage.rows import plain_name
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import read_batches
from imagebatch.storage.tags import tag_lists
from imagebatch.storage.urls import absolute
from imagebatch.words import is_word, spelling

COLUMNS = ("tag", "phrase", "synonyms")


@dataclass(frozen=True)
class Phrases:
    by_tag: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the phrase, then the synonyms

    def captions(self, tag: str) -> list[str]:
        """A photo need fit only one. An id has none, unless the table gives it a phrase."""
        return [_caption(phrase) for phrase in self.by_tag.get(tag) or _own_words(tag)]


def _own_words(tag: str) -> list[str]:
    return [re.sub("[_/]", " ", tag)] if is_word(tag) else []


def _caption(phrase: str) -> str:
    phrase = " ".join(phrase.split())  # a spreadsheet's no-break spaces would be other tokens
    article = "" if re.match(r"(?i)(an?|the) ", phrase) else "a "
    return f"a photo of {article}{phrase}."


def read_phrases(location: str, storage: Storage) -> Phrases:
    """Of two rows for one tag, the later holds."""
    if not location:
        return Phrases()
    if not (found := storage.find(url := absolute(location))) or found.is_folder:
        raise BadInput(f"there is no table of phrases at {url}")
    names, batches = read_batches(storage, url, COLUMNS)
    ours = {plain_name(name): name for name in names if plain_name(name) in COLUMNS}
    if "tag" not in ours or len(ours) < 2:
        raise BadInput(f"{url} needs the column tag, and phrase or synonyms; it has {', '.join(names)}")

    by_tag = {}
    for batch in batches:
        tags, blank = texts(batch[ours["tag"]]).to_pylist(), [None] * len(batch)
        phrases = texts(batch[ours["phrase"]]).to_pylist() if "phrase" in ours else blank
        synonyms = tag_lists(None, batch[ours["synonyms"]]).to_pylist() if "synonyms" in ours else blank
        for tag, phrase, others in zip(tags, phrases, synonyms):
            if tag is not None:
                by_tag[spelling(tag)] = (*([phrase] if phrase else _own_words(spelling(tag))), *(others or ()))
            elif phrase or others:
                raise BadInput(f"{url}: the row for {phrase or others[0]!r} has no tag")  # type: ignore[index]
    return Phrases(by_tag)
