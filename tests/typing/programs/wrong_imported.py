from crds.awkward_example_com_v1 import Optional

spec = Optional(self=1).spec  # error
spec.operator = "=="  # error
spec.count = "3"  # error
spec.grid = [1, 2]  # error
