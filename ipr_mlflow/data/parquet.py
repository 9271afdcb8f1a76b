"""Parquet files, with the types that they store."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from ipr_mlflow.data.names import tidy
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.table import MAX_UNPACKED_BYTES, Table, block_rows, check_size, check_width


@contextmanager
def open_table(path: Path, options: ReadOptions, whole: bool) -> Iterator[Table]:
    # Without a buffer, a whole row group is read at once, and that may be the whole file.
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        check_width(path, len(file.schema_arrow))
        if whole:
            check_size(path, _unpacked_size(file.metadata), MAX_UNPACKED_BYTES)
        yield Table(path.name, _blocks(file))


def _unpacked_size(metadata: pq.FileMetaData) -> int:
    encoded = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    # Repeated values take almost no room in the file, but eight bytes each in memory.
    return max(encoded, 8 * metadata.num_rows * metadata.num_columns)


def _blocks(file: pq.ParquetFile) -> Iterator[pd.DataFrame]:
    schema = file.schema_arrow
    kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    empty = [] if file.metadata.num_rows else [schema.empty_table()]
    start = 1
    for block in chain(empty, file.iter_batches(block_rows(len(schema)))):
        # Arrow's types keep an integer column whole, whether or not this block has gaps.
        frame = block.select(kept).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        yield frame.set_axis(frame.index + start).rename(columns=tidy)
        start += len(frame)
