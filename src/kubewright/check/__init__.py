"""Findings over a set of objects.

run         `check`, which runs every schema and reference check
finding     what a check gives; `report` collects them, and `lines` finds a field's line
formats     findings as text, JSON, SARIF and GitHub annotations
schema      a schema, from a typed class or from a CRD; `validation` holds a value against one
parts       the rules of built-in types that no schema says; it and `validation` give a `fault`
patterns    a schema's regular expressions, which are written for Go
kinds       which schema an object has; `removed` lists the API versions that are gone
metadata    names, labels, annotations and duplicates, by the rules in `names`
constraints what the API server asks of a kind beyond its schema; `pods` does so for pod specs
targets     references by name; `storage`, `traffic` and `selection` look into what they reach
policy      a module's handlers, run offline; `review` adds them to the checks for the command line
audit       a module over the objects in a cluster; `audit_table` sums it up
"""
