"""Clinical columns as numbers, with scaling, imputation and categories from training rows."""

from typing import Any

import numpy as np
import pandas as pd

MIN_CATEGORY_SIZE = 3
Encoding = list[dict[str, Any]]
"""For each output column: its source `column`, its `category` if any, its `mean` and `spread`."""


def list_common_categories(table: pd.DataFrame, column: str) -> list[Any]:
    """Return the values that enough participants share for a bundle to hold them."""
    participants = table.get("participant_id", table.index.to_series())
    counts = participants.groupby(table[column]).nunique()
    return sorted(counts.index[counts >= MIN_CATEGORY_SIZE])


def fit_encoding(table: pd.DataFrame, columns: list[str]) -> Encoding:
    encoding = []
    for column in columns:
        values = table[column].dropna()
        is_numeric = pd.api.types.is_numeric_dtype(values)
        categories = [None] if is_numeric else list_common_categories(table, column)
        for category in categories if len(values) else []:
            numbers = values if category is None else (values == category).astype(float)
            # An indicator stays on its own scale, or a rare category would count for too much.
            spread = float(numbers.std(ddof=0)) if category is None else 1.0
            entry = {"mean": float(numbers.mean()), "spread": spread or 1.0}
            encoding.append({"column": column, "category": category, **entry})
    return encoding


def encode(table: pd.DataFrame, encoding: Encoding) -> np.ndarray:
    """A missing value, or a category that training did not have, counts as the training mean."""
    matrix = np.zeros((len(table), max(len(encoding), 1)))
    for target, entry in zip(matrix.T, encoding, strict=False):
        values = table[entry["column"]]
        if entry["category"] is not None:
            known = [other["category"] for other in encoding if other["column"] == entry["column"]]
            values = (values == entry["category"]).astype(float).where(values.isin(known))
        target[:] = ((values.astype(float) - entry["mean"]) / entry["spread"]).fillna(0)
    return matrix


def owners_of(encoding: Encoding, columns: list[str]) -> np.ndarray:
    """For each column that `encode` gives, a 1 under the source column that it came from."""
    sources = np.array([entry["column"] for entry in encoding] or [None], object)
    return (sources[:, None] == np.array(columns, object)).astype(float)
