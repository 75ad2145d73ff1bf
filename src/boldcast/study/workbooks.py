"""The one reader of Excel and OpenDocument workbooks.

A small workbook can expand to gigabytes, and calamine aborts the process when it cannot allocate
them. So it runs in a child process, under a memory limit.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path

from boldcast.study.errors import FormatError
from boldcast.study.files import require_size_limit

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MEMORY_LIMIT_BYTES = 3_000_000_000


def read_sheets(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """Return each visible worksheet's non-empty rows as text, with their row numbers."""
    require_size_limit(path)
    with path.open("rb") as stream:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__], stdin=stream, capture_output=True
        )
    if process.returncode:
        message = process.stderr.decode(errors="replace")
        if "memory" in message.casefold() or "Cell limit" in message:
            raise FormatError(
                f"{path} needs over {MEMORY_LIMIT_BYTES // 10**9} GB of memory. Delete any cell "
                "far outside the table, or save it as CSV."
            )
        cause = message.strip().rpartition("\n")[2].rpartition("Error: ")[2][:200]
        raise FormatError(f"{path} is damaged or not a workbook ({cause}). Save it again.")
    return json.loads(process.stdout)


def _print_sheets() -> None:
    """Print the workbook on standard input as JSON."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    if sys.platform == "linux" and not 0 <= soft_limit < MEMORY_LIMIT_BYTES:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, hard_limit))
    workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    sheets = {}
    for sheet in workbook.sheets_metadata:
        if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            content = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = content.to_python(skip_empty_area=False)
            sheets[sheet.name] = [
                (row_number, [_format_cell(cell) for cell in row])
                for row_number, row in enumerate(rows, start=1)
                if any(cell != "" for cell in row)
            ]
    json.dump(sheets, sys.stdout)


def _format_cell(cell: object) -> str:
    """Return `cell` as text. A workbook stores every number as a float, IDs included."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


if __name__ == "__main__":
    _print_sheets()
