"""Schemas to Python, and Python to schemas.

`schemas` reads OpenAPI into the description in `classes`, `naming` names its parts and `source` writes it
as a module. `builtin` drives them for `kubewright.api`, and `importer` for a user's CRDs. In the other
direction `crd` turns classes into CustomResourceDefinitions, with the schemas that `structural` gives.
"""
