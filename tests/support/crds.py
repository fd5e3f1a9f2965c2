"""CRDs that are valid and as awkward as can be, and a way to import what is generated from them."""

from types import ModuleType

from kubewright.codegen import importer
from kubewright.model.source import Document, Location

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}
ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
OPERATORS = ["=", "!=", "=~", "!~"]
AWKWARD_TEXT = [
    '"""\nraise SystemExit("ran")\n"""',
    "'''; raise SystemExit #",
    'ends in a quote"',
    "ends in a backslash\\",
    r"\N \x \u12 {braces} %s $name",
    "a\rb\x0cc\x1bd\u2028e\u202ef\x85g\th \U0001f600",
    "# type: ignore",
    "coding: latin-1",
]
AWKWARD_NAMES = [
    *("self", "cls", "class", "from", "None", "True", "import", "match", "type", "build", "mro"),
    *("str", "int", "bool", "float", "bytes", "list", "dict", "object", "property", "annotations"),
    *(
        "field",
        "Field",
        "Value",
        "Model",
        "Any",
        "Literal",
        "raw",
        "raw_",
        "wrap",
        "merge",
        "name",
        "namespace",
    ),
    *("x-y", "x_y", "xY", "x.y", "XY", "x_y_2", "_data", "_fields", "__init__", "__kind__", "__class__"),
    *(
        "",
        " ",
        "-",
        "=",
        "=~",
        "$ref",
        "3d",
        "0",
        "é",
        "名前",
        "ﬁeld",
        "a/b~c",
        'q"uote',
        "back\\slash",
        "new\nline",
    ),
]


def record(properties, **more):
    return {"type": "object", "properties": properties, **more}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def mapping(values, **more):
    return {"type": "object", "additionalProperties": values, **more}


def crd(kind, schema, group="example.com", version="v1", **options):
    plural = kind.lower() + "s"
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [served | options],
        },
    }


def awkward_crds(group="awkward.example.com"):
    names = dict.fromkeys(AWKWARD_NAMES, TEXT)
    shapes = {
        "count": NUMBER,
        "ratio": {"type": "number", "enum": [0.5, 1]},
        "flag": {"type": "boolean", "enum": [True]},
        "blob": {"type": "string", "format": "byte"},
        "blobs": array({"type": "string", "format": "byte"}),
        "files": mapping({"type": "string", "format": "byte"}),
        "operator": {"type": "string", "enum": OPERATORS},
        "quoted": {"type": "string", "enum": AWKWARD_TEXT, "default": AWKWARD_TEXT[0]},
        "perhaps": {"type": "string", "nullable": True, "enum": ["a", None]},
        "port": {"x-kubernetes-int-or-string": True, "anyOf": [NUMBER, TEXT], "pattern": '^"\\d$'},
        "grid": array(array({"type": "integer", "minimum": -1}, maxItems=3)),
        "tables": mapping(array(mapping(record({"str": TEXT, "int": NUMBER})))),
        "anything": ANYTHING,
        "loose": record({"known": TEXT}, **ANYTHING),
        "free": {"type": "object", "required": ["a"], **ANYTHING},
        "empty": {"type": "object"},
        "either": record({"a": TEXT, "b": TEXT}, oneOf=[{"required": ["a"]}, {"required": ["b"]}]),
        "embedded": {"type": "object", "x-kubernetes-embedded-resource": True, **ANYTHING},
        "ruled": NUMBER
        | {"x-kubernetes-validations": [{"rule": "self > 0", "reason": "FieldValueForbidden"}]},
        "objects": record({name: record({name: NUMBER}) for name in AWKWARD_NAMES}),
        "described": record({f"n{i}": TEXT | {"description": text} for i, text in enumerate(AWKWARD_TEXT)}),
    }
    column = {"name": AWKWARD_TEXT[0], "type": "string", "jsonPath": ".spec.self"}
    spec = record(names | shapes, description=AWKWARD_TEXT[2])
    root = record(names | {"spec": spec, "api_version": TEXT, "Kind": TEXT}, description=AWKWARD_TEXT[0])
    small = record({"spec": record({"a": TEXT, "b": array(record({"c": ANYTHING}))})})
    kinds = [
        "Value",
        "Model",
        "Any",
        "None",
        "Column",
        "CustomResource",
        "ObjectMeta",
        "OptionalSpec",
        "x-ray",
    ]
    return [
        crd("Optional", root, group, additionalPrinterColumns=[column]),
        crd("Schemaless", {"type": "object", **ANYTHING}, group),
        *(crd(kind, small, group) for kind in kinds),
    ]


def sources(crds):
    documents = [Document(raw, Location("crds.yaml", 1, True)) for raw in crds]
    return importer.modules(documents, lambda location, message: None)


def executed(path):
    module = ModuleType(path.stem)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def imported(folder, crds):
    """The modules that `crd import` makes of `crds`, by name."""
    modules = {}
    for name, source in sources(crds).items():
        path = folder / f"{name}.py"
        path.write_text(source, encoding="utf-8")
        modules[name] = executed(path)
    return modules
