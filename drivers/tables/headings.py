"""Words that mean the same in an instrument's table and in a lab's sheet, as `column_key` spells them."""

SAMPLE_COLUMNS = ("sampleid", "sample", "samplename", "name", "id")  # the preferred first
TIME_COLUMNS = ("acquired", "timestamp", "datetime")
SUMMARY_ROWS = ("total", "sum", "average", "mean")  # a row that starts so is a spreadsheet's, and no sample
