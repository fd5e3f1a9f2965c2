"""Watchers, reconcilers, finalizers and schedules.

manager      one process: caches, hooks, and a term of leadership after each election (lease)
term         what handlers share during a term: queues (queue), locks and filtered caches (selection)
watcher      events in order (backlog)
reconciler   when to reconcile: the object (news), its children (children, drift), other objects (triggers)
finalizer    adding the finalizer, cleaning up, removing it
schedule     runs by a timetable, with their progress in the store
invocation   one call of a handler; attempt adds the object, its status (status) and its Events
secrecy      keeps the values of Secrets out of the report of a failure
metrics      of the handlers, their queues and the election
"""
