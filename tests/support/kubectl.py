"""kubectl as the judge of what a YAML file means. No cluster is involved."""

import json
import os
import subprocess


def kubectl_reads(kubectl, path):
    """The objects that kubectl finds in a file or folder, and what it complained of."""
    # Removing an absent annotation is the edit that changes least.
    command = [kubectl, "annotate", "--local", "--recursive", "-f", path, "absent-", "-o", "json"]
    result = subprocess.run([*command, "--kubeconfig", os.devnull], capture_output=True, check=False)
    decoder = json.JSONDecoder(parse_int=_go_number)
    text, objects, end = result.stdout.decode(), [], 0
    while end < len(text):
        raw, end = decoder.raw_decode(text, end)
        objects.append(without_empty_annotations(raw))
        end += 1
    return objects, result.stderr.decode()


def without_empty_annotations(raw):
    """Evens out the one trace that `kubectl annotate` leaves."""
    metadata = {key: value for key, value in raw["metadata"].items() if key != "annotations" or value}
    return {**raw, "metadata": metadata}


def _go_number(digits):
    """Go prints a large float with no point or exponent."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)
