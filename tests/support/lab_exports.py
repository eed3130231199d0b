"""Made-up exports of a lab's analysers, in the layouts that their software writes."""

import io

import openpyxl

FLEX2_HEADER = "Date & Time,Sample ID,Sample Type,Glu,Gluc,Lac,NH4+,Viable Density,Vessel ID,Sample Time,Operator,\n"
FLEX2_UNITS = ",,,mmol / L,g / L,g / L,mmol / L,x10^5 Cells / mL,,,,\n"
CEDEX_HEADER = "0\t2026-03-19 18:00:00\t#ARC-FILE#\t1.1a\t2026-03-16\t2026-03-19\tCEDEX BIO HT\t1\t7.0.0.1 (1)\tlab\n"


def flex2_row(time, sample, glucose, vessel="", sampled=None):
    return f"{time},{sample},Default,2.50,{glucose},1.80,2.00,31.4,{vessel},{sampled or time},lab,\n"


def flex2(*rows, units=FLEX2_UNITS):
    return FLEX2_HEADER + units + "".join(rows)


def cedex_row(time, sample, test, value, unit="g/L", flag=" ", role="SAM"):
    return f"40\t{time}\t{sample}\t\t{role}\t        \t{test}\t        \t{unit}\t{flag}\t{value}\t  0.12925\tR\n"


def cedex(*rows):
    return CEDEX_HEADER + "".join(rows)


def worksheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()
