"""From a World to checked files.

- `run`: render a world and check it.
- `layout`: the files of an output folder, and warnings about them.
- `output`: make a folder hold those files, all or none.
- `record`: which files of a folder a build may replace or remove.
- `swap`: the two ways to change several files at once.
- `tree`: the summary that ends a build.
- `diff`: what applying would change in a cluster; `diff_text` shows it.
- `graph`: the references as nodes and arrows, for `graph_text`, or for `graph_layout` and `graph_page`.
- `graph_order`: targets before what refers to them.
- `importing`: the way back, from YAML objects to a world's source.
"""
