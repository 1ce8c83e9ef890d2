"""How long a large document takes to read, the first time and again: python -m benchmarks.documents"""

import time
from datetime import date

from openpyxl import Workbook

from missions.tools.documents import to_text
from tests.pure.samples import pdf, saved


def long_pdf() -> bytes:
    line = "Line {} of page {} says that the harbour wall had to be raised."
    return pdf(*([(10, 290 - 11 * n, line.format(n, page)) for n in range(26)] for page in range(500)))


def long_workbook() -> bytes:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Orders")
    for n in range(100_000):
        sheet.append([n, f"Order {n}", "North", n * 1.5, date(2027, 1, 1), n % 7, "paid", n / 7, n % 100, "By post"])
    return saved(book)


def main() -> None:
    for name, make in (("500-pages.pdf", long_pdf), ("100000-rows.xlsx", long_workbook)):
        content = make()
        for which in ("first", "second"):
            start = time.monotonic()
            text = to_text(name, content)
            print(f"{name}, {which} read: {time.monotonic() - start:.3f} s, {len(text):,} characters")


if __name__ == "__main__":
    main()
