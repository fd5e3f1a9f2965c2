"""What a module declares. Nothing here runs a handler or opens a connection.

capability   a named group of handlers, with its exemptions, needs, schedules and hooks
selector     `when(Kind)`: the events, the filters, and the decorators that bind a handler
filter       what a selector has collected, and matching it against an object
binding      the records that declarations leave, read by the engine, the controllers and packaging
request      what an admission handler receives
events       what a controller's handler receives and returns
module       capabilities deployed together, and their settings
reachability bindings that can never match
hazards      returned verdicts, and comparisons with None that can never be true
options      checks on the arguments of declarations
protocols    Context, Client, Cache and Store
values       what a store accepts
marks        the labels, field managers and finalizers that a handler leaves on objects
permissions  the RBAC rules that a module needs
"""
