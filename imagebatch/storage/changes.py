"""A table of added, changed and deleted photos, read as changes to a source that is itself left unread."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.cells import Row, texts
from imagebatch.errors import BadInput
from imagebatch.settings import SourceSettings
from imagebatch.storage import folders, tables
from imagebatch.storage.carried import as_type, carried_type
from imagebatch.storage.conversion import Arrays, Cells, arrays_of
from imagebatch.storage.layouts import FOLDER, IMG2DATASET, INVENTORY, TAR, find_layout
from imagebatch.storage.paths import PathRules
from imagebatch.storage.rows import PHOTO_SCHEMA, USUAL_NAMES, Columns, named_columns, plain_name, usual_column
from imagebatch.storage.sources import CATALOGUE, PACKED_PARQUET, Source, unopened_source, with_tables
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.urls import extension, name_of

CHANGE_FIELDS = (pa.field("_deleted", pa.bool_()), pa.field("_order", pa.int64()))
_CHANGE_NAMES = ("change", "_change_type", "change_type", "op", "operation", "event_name", "eventname", "event")
_ORDER_NAMES = (
    *("sequence", "_commit_version", "_change_ordinal"),
    *("event_time", "eventtime", "_commit_timestamp", "ts_ms"),
)
# People's words, then Delta's and Iceberg's, Debezium's letters, and S3's events, with only their letters.
_PRESENT = re.compile(
    r"add(ed)?|changed?|created?|insert(ed)?|updated?|upsert|modified|update(postimage|after)|[ciur]"
    r"|(s3)?objectcreated.*"
)
_DELETED = re.compile(r"deleted?|removed?|d|(s3)?(objectremoved|objectdeleted|lifecycleexpiration).*")
_BEFORE_AN_UPDATE = re.compile(r"update(preimage|before)")
_TABLE_FORMATS = (tables.PARQUET, tables.DELIMITED, tables.JSON_LINES)


@dataclass(frozen=True)
class Changes(Source):
    """Its rows are those that listing `changed` would give, with `_deleted` and `_order`."""

    changed: Source = field(kw_only=True)
    source_roles: frozenset[str] = frozenset()  # those that the source is known to have a column for

    def expected_names(self) -> list[str]:
        return [*super().expected_names(), *_CHANGE_NAMES, *_ORDER_NAMES]

    def find_columns(self, names: Sequence[str], table: str) -> Columns:
        change, order = usual_column(names, _CHANGE_NAMES), usual_column(names, _ORDER_NAMES)
        if change is None:
            raise BadInput(
                f"{table} needs a column named change, of added, changed or deleted; it has {', '.join(names)}"
            )
        columns = self._photo_columns(names, table)
        return replace(columns, roles={**columns.roles, "change": change} | ({"order": order} if order else {}))

    def _photo_columns(self, names: Sequence[str], table: str) -> Columns:
        if self.changed.kind == FOLDER:
            found = Columns.find(names, SourceSettings(path_column=self.settings.path_column), table)
            return replace(found, roles={"path": found.roles["path"]})
        path_names = [self.settings.path_column] if self.settings.path_column else USUAL_NAMES["path"]
        by_id = Columns.find(names, SourceSettings(id_column=self.settings.id_column), table, needs_path=False)
        if "id" in by_id.roles and not usual_column(names, map(plain_name, path_names)):  # it can only delete
            return replace(by_id, roles={"id": by_id.roles["id"]})
        return super().find_columns(names, table)

    def describe(self, cells: Cells) -> Arrays:
        deleted = _deletions(cells)
        if "path" not in cells.roles and deleted.false_count:
            raise BadInput(f"{cells.columns.table} adds or changes photos, so it needs a column of their paths")
        is_nameless = pc.and_(cells.texts("id").is_null(), cells.texts("path").is_null())
        if is_nameless.true_count:
            raise BadInput(f"{cells.columns.table} has a change with neither an id nor a path")
        self._check_has_source_roles(cells, only_deletes=not deleted.false_count)
        photos = _folder_photos(cells, self.changed) if self.changed.kind == FOLDER else self.changed.describe(cells)
        blanks = dict.fromkeys(self.settings.carry, pa.nulls(cells.count))
        photos = blanks | photos | {"_deleted": deleted, "_order": _order(cells)}
        is_kept = pc.and_(deleted.is_valid(), photos["image_id"].is_valid())
        return {name: _filtered(name, column, is_kept) for name, column in photos.items()}

    def _check_has_source_roles(self, cells: Cells, only_deletes: bool) -> None:
        """Without such a column, a photo would quietly get another id, lose its tags or become eligible."""
        needed = self.source_roles & {"id"} if only_deletes else self.source_roles
        given = {"tag" if role == "tags" else role for role in cells.roles}
        if cells.count and (missing := sorted(needed - given)):
            raise BadInput(f"{cells.columns.table} needs the source's {missing[0]} column too")

    def _schema_with(self, carried: dict[str, pa.DataType]) -> pa.Schema:
        return pa.schema([*super()._schema_with(self.carried | carried), *CHANGE_FIELDS])


def roles_shown_by(photos: pa.Table, default_tag: str) -> frozenset[str]:
    """The roles that a table must have had columns for, to give these photos. This spares reading the table."""
    ids, uris = (pc.replace_substring_regex(photos[name], "(?s).*/", "") for name in ("image_id", "uri"))
    is_shown = {
        "id": pc.all(pc.not_equal(ids, uris)),  # a path that serves as an id ends as its location does
        "tag": pc.any(pc.not_equal(pc.list_flatten(photos["tags"]), default_tag)),
        "eligible": pc.any(pc.invert(photos["eligible"])),
    }
    return frozenset(role for role, answer in is_shown.items() if answer.as_py())


def open_changes(
    table_location: str,
    source_location: str,
    settings: SourceSettings,
    storage: Storage,
    own_protocol: str = "file",
    source_kind: str | None = None,
) -> Changes:
    """Check a table of changes to a source, as `open_source` checks a source.

    `source_kind` is the `Source.kind` that a full run found. Without it, a folder is taken to hold photos, unless the
    settings name columns that only tables have.
    """
    changed = unopened_source(source_location, settings, storage, own_protocol)
    kind = source_kind or changed.kind or _likely_kind(changed)
    if kind == INVENTORY:
        raise BadInput("--changes cannot follow an inventory; pass the folder that it lists, once without --changes")
    if kind in (TAR, PACKED_PARQUET, IMG2DATASET):
        raise BadInput(f"{changed.url} holds packed photos, which a table of changes cannot name; run without it")
    changed = replace(changed, kind=kind, root=changed.url if kind == FOLDER else changed.root)
    table = unopened_source(table_location, settings, storage, own_protocol)
    changes = Changes(**vars(table), changed=changed)
    changes = replace(changes, protocols=changed.protocols)
    if table.kind == CATALOGUE:
        return changes
    layout = find_layout(storage, table.url)
    if layout.kind is None and not any(entry.size for entry in layout.files if name_of(entry.url)[0] not in "._"):
        return replace(changes, kind=tables.PARQUET, is_small=True)  # what Spark writes for no rows
    if layout.kind in _TABLE_FORMATS:
        changes = with_tables(replace(changes, kind=layout.kind, root=layout.root), layout.files)
    if changes.kind not in _TABLE_FORMATS:
        raise BadInput(f"the changes at {table.url} must be a table of paths, in Parquet, CSV or JSON Lines")
    return changes


def _likely_kind(source: Source) -> str:
    if extension(source.url) == TAR:
        return TAR
    found = source.storage.find(source.url)
    if found is None and "*" not in source.url:
        raise BadInput(f"the source {source.url} does not exist")
    has_columns = source.carried or named_columns(source.settings).keys() - {"path"}
    return FOLDER if found and found.is_folder and not has_columns else tables.format_of(source.url) or tables.PARQUET


def _filtered(name: str, column: pa.Array, is_kept: pa.Array) -> pa.Array:
    return as_type(column, carried_type(name, column.type)).filter(is_kept) if is_kept.false_count else column


def _deletions(cells: Cells) -> pa.Array:
    """Whether each row deletes its photo, or null for a row as it was before an update."""

    def is_deletion(word: str) -> bool | None:
        letters = re.sub(r"[\W_]", "", word.casefold())
        if _BEFORE_AN_UPDATE.fullmatch(letters):
            return None
        if _PRESENT.fullmatch(letters) or _DELETED.fullmatch(letters):
            return bool(_DELETED.fullmatch(letters))
        column = cells.columns.roles["change"]
        raise BadInput(f"{cells.columns.table}: {column} must be added, changed or deleted, not {word!r}")

    words = cells.texts("change").fill_null("").dictionary_encode()
    return pa.array(map(is_deletion, words.dictionary.to_pylist()), pa.bool_()).take(words.indices)


def _order(cells: Cells) -> pa.Array:
    """Whole numbers as they are, and times as microseconds."""
    order = cells.roles.get("order", pa.nulls(cells.count))
    if pa.types.is_timestamp(order.type):
        return order.cast(pa.timestamp("us", order.type.tz), safe=False).cast(pa.int64())
    typed = texts(order)
    for kind in (pa.int64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            parsed = typed.cast(kind)
            return parsed if kind == pa.int64() else pc.divide(parsed.cast(pa.int64()), 1000)
    table, column = cells.columns.table, cells.columns.roles["order"]
    raise BadInput(f"{table}: {column} must hold only whole numbers, or only times such as 2025-01-31T12:00:00Z")


def _folder_photos(cells: Cells, source: Source) -> Arrays:
    """The rows that the folder's listing gives for these paths. Those that it skips are all null."""
    table, paths = cells.columns.table, cells.texts("path")
    is_listed = folders.listed_files(source.storage, source.root)

    def photo(path: str, uri: str | None) -> Row:
        if uri is None or not f"{uri}/".startswith(f"{source.root}/"):
            raise BadInput(f"{table} names {path}, which is outside the source {source.url}")
        is_file = not path.endswith("/") and is_listed(uri)  # a bucket's "folders" have events too
        return folders.folder_photo(Entry(uri, False), source.root) if is_file else {}

    uris = PathRules(source.root, source.protocols).locate_all(paths, table)
    return arrays_of(map(photo, paths.to_pylist(), uris.to_pylist()), PHOTO_SCHEMA)
