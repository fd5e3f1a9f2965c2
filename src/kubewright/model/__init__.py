"""The object model: typed views over raw JSON, and that JSON's text forms.

`node` is what all views share; `view` has `Model`, `collections` its lists and maps, and `resource` the
objects that have a kind. `declare` is how a class names its fields, `annotations` turns that into `shapes`,
and a shape reads and writes one value. `guards` make views undoable or read-only.

`files` finds objects in files, `yaml_reader` and `yaml_writer` read and write as kubectl does, and `quantity`
and `names` hold the API server's rules for values.
"""
