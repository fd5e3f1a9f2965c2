"""Schemas to Python, and Python to schemas.

`schemas` and `inline` read OpenAPI into the description in `classes`, and `source` writes that as a module,
with `naming` and `literals`. `builtin` and `gateway` drive them for `kubewright.api`; `importer` does for a
user's CRDs, once `well_formed` has passed them, and `package` puts the result on disk.

In the other direction `crd` turns classes into CustomResourceDefinitions, with the schemas that `structural`
gives and the docstrings that `descriptions` finds. `scaffold` is the first file of a new kind.

`world_source` writes objects as the program of a world, with `world_source_values`, `_names` and `_layout`.
"""
