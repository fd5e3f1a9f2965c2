"""The API client.

client       `Client`: typed verbs, which turn into calls
call         `Call`, one request as data, and `Transport`, which answers it
streams      paged lists and watches, as raw JSON
refusals     a Status to the exception for it
selectors    label selectors, as text and as predicates
discovery    the plural and scope of a kind that has no types
interception a variant of a client whose calls pass through a function
events       recording Events
owners       owner references

Only these import aiohttp or asyncio:

connect      the entry point for scripts
http         the transport to a real API server: the pool, retries and time limits
credentials  tokens, client certificates and exec plugins, kept fresh
fetch        calls to other HTTP services
waiting      deadlines, and waiting for a CRD to be served
socks        a connector for SOCKS5 proxies

kubeconfig, proxies and tls give those their settings.
"""
