"""Tables as people keep them, along one path.

1. Bytes to cells: `workbook` turns a sheet into text, and `rows` finds the header and the rows in text.
   `coding` gives each cell a byte, `grid` holds them, and `words` says what they mean.
   `filling` puts the rows in the grid, but for comments and the totals that it or `sums` finds.
2. Cells to roles: `roles` says what each column is for, and `asides` which are for nothing.
3. Roles to values: `design` reads the inputs, or `members` and `names` do.
   `labels` and `results` read the labels.
4. `problems` and `queries` put them together.
"""
