"""What the model is told that a tag means: the tag's own words, or what the table of --phrases gives it."""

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
        """The captions to try, of which a photo need fit only one. An id has none, unless the table gives it some."""
        return [_caption(phrase) for phrase in self.by_tag.get(tag) or _own_words(tag)]


def _own_words(tag: str) -> list[str]:
    return [re.sub("[_/]", " ", tag)] if is_word(tag) else []


def _caption(phrase: str) -> str:
    phrase = " ".join(phrase.split())  # a spreadsheet's no-break spaces would be other tokens
    article = "" if re.match(r"(?i)(an?|the) ", phrase) else "a "
    return f"a photo of {article}{phrase}."


def read_phrases(location: str, storage: Storage) -> Phrases:
    """The table at `location`, which may be blank. Of two rows for one tag, the later holds."""
    if not location:
        return Phrases()
    if not (found := storage.find(url := absolute(location))) or found.is_folder:
        raise BadInput(f"there is no table of phrases at {url}")
    names, batches = read_batches(storage, url, COLUMNS)
    as_typed = {plain_name(name): name for name in names if plain_name(name) in COLUMNS}
    if "tag" not in as_typed or len(as_typed) < 2:
        raise BadInput(f"{url} needs the column tag, and phrase or synonyms; it has {', '.join(names)}")

    by_tag = {}
    for batch in batches:
        tags, blank = texts(batch[as_typed["tag"]]).to_pylist(), [None] * len(batch)
        phrases = texts(batch[as_typed["phrase"]]).to_pylist() if "phrase" in as_typed else blank
        synonym_lists = tag_lists(None, batch[as_typed["synonyms"]]).to_pylist() if "synonyms" in as_typed else blank
        for tag, phrase, synonyms in zip(tags, phrases, synonym_lists):
            if tag is not None:
                main = [phrase] if phrase else _own_words(spelling(tag))
                by_tag[spelling(tag)] = (*main, *(synonyms or ()))
            elif phrase or synonyms:
                raise BadInput(f"{url}: the row for {phrase or synonyms[0]!r} has no tag")  # type: ignore[index]
    return Phrases(by_tag)
