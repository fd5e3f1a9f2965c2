"""A world of objects, and the YAML that it becomes. Nothing here checks or writes; `build` does.

- `world`: `World`, which owns files and external objects.
- `scope`: what worlds, files and sections share, and `File` and `Section` themselves.
- `state`: everything that was added to one world.
- `paths`: the names that a file may have.
- `helm`: objects from a chart.
- `needs`: the references between finished objects.
- `render`: finished copies of the objects, by file and in order. Its steps are `links`, `inheritance`,
  `provenance`, `config_hash` and `order`.
"""
