"""The feature tables' columns, and each scan's row in them."""

from typing import Any

import numpy as np
import pyarrow as pa

from boldcast.connectome import connectivity, parquet
from boldcast.connectome.nodes import node_features
from boldcast.connectome.parquet import MATRIX, VECTOR

SCANS = pa.schema(
    {
        "scan_id": pa.string(),
        "participant_id": pa.string(),
        "session": pa.string(),
        "source": pa.string(),
        "status": pa.string(),
        "reason": pa.string(),
        "notes": pa.string(),
        "tr": pa.float64(),
        "volumes": pa.int32(),
        "dummy_volumes": pa.int32(),
        "censored_volumes": pa.int32(),
        "kept_seconds": pa.float64(),
        "degrees_of_freedom": pa.int32(),
        "mean_displacement_mm": pa.float64(),
        "max_displacement_mm": pa.float64(),
        "missing_rois": pa.int32(),
        "t1w": pa.string(),
        "t1w_alignment": pa.float64(),
        "bold_alignment": pa.float64(),
        "boundary_refined": pa.bool_(),
        "slice_timing_corrected": pa.bool_(),
        "distortion_corrected": pa.bool_(),
        "echoes": pa.int32(),
        "signature": pa.string(),
    }
)
SCAN_PARTS = SCANS.append(pa.field("sketch", VECTOR)).append(pa.field("digest", pa.string()))
ROIS = pa.schema(
    {"index": pa.int32()}
    | dict.fromkeys(("name", "network", "coarse_network"), pa.string())
    | dict.fromkeys("xyz", pa.float64())
)


def schemas(partial: bool) -> dict[str, pa.Schema]:
    edges = dict.fromkeys(["fisher_z", "partial_z"][: 1 + partial], VECTOR)
    series = {"tr": pa.float64(), "series": MATRIX, "keep": pa.list_(pa.bool_())}
    columns = {
        "connectivity": edges,
        "timeseries": series | {"coverage": VECTOR},
        "nodes": {"features": MATRIX},
    }
    return {name: pa.schema({"scan_id": pa.string()} | own) for name, own in columns.items()}


def features(series: np.ndarray, keep: np.ndarray, partial: bool) -> dict[str, np.ndarray]:
    row = {
        "series": series.astype(np.float32),
        "keep": keep,
        "fisher_z": connectivity.fisher_z(connectivity.pearson(series[keep])),
        "features": node_features(series),
    }
    if partial:
        row["partial_z"] = connectivity.fisher_z(connectivity.partial_correlation(series[keep]))
    return row


def one_row(row: dict[str, Any], schema: pa.Schema) -> pa.Table:
    columns = [
        parquet.nested(value) if isinstance(value, np.ndarray) else pa.array([value], field.type)
        for field, value in zip(schema, map(row.get, schema.names), strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)
