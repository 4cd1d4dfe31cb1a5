"""From instances and methods to rows: plan the runs, measure them, search a grid, and store what was found."""
