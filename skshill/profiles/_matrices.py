"""Users-by-items tables of any kind, turned into one canonical CSR matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array


def to_csr(table: Any) -> tuple[sparse.csr_array, NDArray[np.intp] | None]:
    """Return a table's ratings as float64 CSR, with each row's items in order.

    The second value says where each rating stood among the table's stored values. It is None
    where nothing moved. The table itself is never changed.
    """
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    table = check_array(
        table,
        accept_sparse=["csr", "coo", "csc"],
        dtype=[np.float64, np.float32, np.int64, np.int32, np.int8, np.uint8],
        ensure_all_finite=False,
        ensure_min_samples=0,
        ensure_min_features=0,
        input_name="X",
    )
    matrix, order = _from_sparse(table) if sparse.issparse(table) else (_from_dense(table), None)
    matrix = matrix.astype(np.float64, copy=False)
    _refuse_non_finite(matrix)
    return matrix, order


def rows_of(matrix: sparse.csr_array) -> NDArray[np.intp]:
    """Return the row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def csr_from_sorted(
    values: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]
) -> sparse.csr_array:
    """Build CSR from entries that are already ordered by row and then by column."""
    index_type = sparse.get_index_dtype(maxval=max(len(values), *shape))
    starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
    return sparse.csr_array(
        (values, columns.astype(index_type, copy=False), starts.astype(index_type)), shape=shape
    )


def _from_dense(table: NDArray[Any]) -> sparse.csr_array:
    blank = np.isnan(table)
    rows, columns = np.nonzero(~blank if blank.any() else table)
    return csr_from_sorted(table[rows, columns], rows, columns, table.shape)


def _from_sparse(table: Any) -> tuple[sparse.csr_array, NDArray[np.intp] | None]:
    if table.format == "csr" and table.has_canonical_format:
        return sparse.csr_array(table), None
    entries = table.tocoo()
    cells = entries.row.astype(np.int64) * table.shape[1] + entries.col
    order = np.argsort(cells, kind="stable")
    repeats = order[1:][np.diff(cells[order]) == 0]
    if repeats.size:
        # SciPy would add them up, and two 4s would become an 8.
        raise ValueError(
            f"The matrix stores more than one rating at row {entries.row[repeats[0]]}, column "
            f"{entries.col[repeats[0]]}. Keep one, or let Profiles.from_frame choose."
        )
    matrix = csr_from_sorted(
        entries.data[order], entries.row[order], entries.col[order], table.shape
    )
    return matrix, order


def _refuse_non_finite(matrix: sparse.csr_array) -> None:
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    if bad.size:
        raise ValueError(
            f"Ratings must be finite, not infinity or a stored NaN, but row "
            f"{rows_of(matrix)[bad[0]]}, column {matrix.indices[bad[0]]} holds "
            f"{matrix.data[bad[0]]} ({bad.size} such in all)."
        )
