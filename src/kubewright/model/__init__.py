"""The object model: typed views over raw JSON, and that JSON's text forms.

node         what all views share
view         `Model`; collections has its lists and maps, and merge takes a partial object in
resource     the objects that have a kind; meta has their metadata, and custom the kinds of a user's own
declare      how a class names its fields; annotations turns that into shapes, which read and write a value
guards       views that can be undone, or are read-only
json         copying and comparing; patch gives the JSON Patch between two values
files        the objects in files and folders
yaml_reader  text to values as kubectl reads it, with yaml_text, yaml_scalars, yaml_json and yaml_limits
yaml_writer  values to text that any reader reads back
names        the API server's rules for names; quantity and images parse amounts and image references
source       the user's line, for messages; tracebacks finds it in an exception, and spelling suggests a name
"""
