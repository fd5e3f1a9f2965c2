"""Running a module's mutators and validators. There is no HTTP here.

engine     a review in, a decision out
review     one request, decoded only as far as handlers read it
routes     the bindings of a module, indexed by what they are called for
steps      running one handler: matching, exemptions, edits, failures and the deadline
decision   what happened, and the answer that the API server gets
rollout    overriding enforcement at deploy time
offline    the same engine with no server and no cluster
webhooks   the configurations that tell the API server what to send
"""
