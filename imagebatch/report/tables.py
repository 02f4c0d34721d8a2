"""Evaluation results as CSV files and bar charts."""

import io
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from imagebatch.storage.loose_files import LooseFiles
from imagebatch.storage.store import Storage

COUNTS = ["crops", "photos"]  # columns that say how many, and so are not drawn


def save_tables(storage: Storage, folder: str, tables: Mapping[str, pd.DataFrame]) -> None:
    with LooseFiles(storage, folder) as files:
        for name, table in tables.items():
            as_text = table.round(4).rename(index=_not_a_formula, columns=_not_a_formula)
            files.write(f"{name}.csv", as_text.to_csv().encode(), "text/csv")
            files.write(f"{name}.png", _bar_chart(name, table.drop(columns=COUNTS, errors="ignore")), "image/png")


def _not_a_formula(label: object) -> str:
    return f"'{label}" if str(label).startswith(("=", "+", "-", "@", "\t", "\r")) else str(label)


def _bar_chart(name: str, table: pd.DataFrame) -> bytes:
    figure = Figure((8, min(1.8 + 0.17 * table.size + 0.15 * len(table), 60)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(table.columns)
    for index, column in enumerate(table.columns):
        places = [row + index * height for row in range(len(table))]
        bars = axes.barh(places, table[column], height, label=str(column).replace("$", r"\$"))
        axes.bar_label(bars, fmt="%.3f", padding=2, fontsize=8)
    axes.set_yticks([row + 0.4 - height / 2 for row in range(len(table))], map(str, table.index), parse_math=False)
    axes.set(title=name.replace("_", " "), xlim=(0, 1.08))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
