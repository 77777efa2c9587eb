"""Arrays in, a fit out: nothing here knows about files, the web or the database.

A `Method` (`method`) takes features, their `supervision` and a task (`tasks`), and gives a `Fit`.
`auto` and `paper` have the methods, `methods` lists them, and `evaluation` reads any fit.
"""
