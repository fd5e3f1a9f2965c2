"""Running a module's mutators and validators. There is no HTTP here.

engine     a review in, a decision out
review     one request, decoded only as far as handlers read it
routes     the bindings of a module, indexed by what they are called for
evaluation which handlers apply to a review, and what each came to
calls      calling a handler under the deadline
threads    the threads of a blocking handler
edits      the mutators' edits, and the patch
failures   describing an exception without giving away a Secret
decision   what happened, handler by handler
answer     the AdmissionReview that goes back
rollout    overriding enforcement at deploy time
offline    the same engine with no server and no cluster
webhooks   the configurations that tell the API server what to send
"""
