"""What stands behind a handler's context.

live       a module's caches and stores in a cluster, and the contexts (handler) that lead to them
informer   list and watch of one kind and scope; cache shares the result
store      durable keys, each in a Secret (entry), written one at a time (locks)
offline    the same protocols over objects in memory (memory, memory_patches)
backoff    how long to wait before trying again
metrics    of the informers and the store
"""
