"""imagebatch reads what a stage declares, and so names neither a stage nor its columns."""

import ast
import re

from crop.stages.thumbnail_rows import PACKED
from iconic.stages.clustered_rows import ICONIC
from iconic.stages.ranked_rows import RANKED
from imagebatch.manifest.edits import TABLE_COLUMNS
from tests.support.runs import ROOT

# An editor's table and a user's source have columns of these names too, and the rest are words of other libraries.
SHARED = {*TABLE_COLUMNS, "url", "width", "height"}
DECLARED = {
    name
    for columns in (RANKED, ICONIC, PACKED)
    for name in (columns.stage, columns.offered, *columns.results.names, *columns.derived.names)
} - {None, *SHARED}


def strings_in(path):
    if path.suffix != ".py":
        return re.findall(r"""(?:row\.|counts\.|["'])(\w+)""", path.read_text())
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in docstrings]
    # A whole string, a part of a path, or a name in an expression that no sentence would hold.
    return [
        word for text in texts if isinstance(text, str) for word in [*text.split("/"), *re.findall(r"\w+_\w+", text)]
    ]


def test_imagebatch_names_no_stage_and_no_column_of_one():
    sources = [path for path in (ROOT / "imagebatch").rglob("*") if path.suffix in (".py", ".html")]
    named = {(path.name, word) for path in sources for word in strings_in(path) if word in DECLARED}
    assert len(sources) > 50 and {"copy_of", "thumbnails", "picks"} <= DECLARED
    assert not named
