"""Tables as people keep them, along one path.

`workbook` turns a sheet into text, `rows` finds the header and the rows in text, and `grid` holds their
cells, whose meanings are in `words`. `roles` says what each column is for. `design`, `members` and `labels`
read the columns, and `problems` puts them together.
"""
