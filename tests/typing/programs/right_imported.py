from typing import Literal, assert_type

from crds.awkward_example_com_v1 import Optional

spec = Optional(name="one", self="a", class_="b", name_="c").spec
spec.grid = [[1, 2], [3]]
assert_type(spec.operator, Literal["=", "!=", "=~", "!~"] | None)
assert_type(spec.self, str | None)
assert_type(spec.str, str | None)
assert_type(spec.count, int | None)
assert_type(spec.blob, bytes | None)
assert_type(spec.tables["a"][0]["b"].int, int | None)
spec.operator = "=~"
