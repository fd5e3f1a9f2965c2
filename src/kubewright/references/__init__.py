"""Where one object refers to another, worked out on raw JSON that may be malformed.

reading    tolerant access to JSON that has not been checked
identity   `Key`, which names an object, and `External`
table      the one table of where each kind refers to another
finder     `references(raw)`, which walks that table
selectors  label selectors, and the pods that a workload would make
standard   what every cluster has, and what controllers make
index      a set of objects, looked up by key and by label
graph      the edges between them
"""
