import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubewright import make
from kubewright.errors import DefinitionError
from kubewright.make._cron import schedule_problem
from tests.support.worlds import server


def test_fields():
    assert make.cron() == "0 * * * *"
    assert make.cron(minute="*/5", hour=range(0, 24, 12), weekday=["mon-wed", 5]) == "*/5 0,12 * * mon-wed,5"
    with pytest.raises(DefinitionError, match="in the weekday, '7' is not 0 to 6 or sun to sat"):
        make.cron(weekday=7)


@given(st.text() | st.text("0123456789*/-,? @²٣", max_size=30))
def test_any_text_gets_a_verdict(text):
    assert schedule_problem(text) or text.isascii()


def schedules(count):
    pick = random.Random(1).choice
    values = [
        *map(str, (0, 1, 2, 5, 6, 7, 12, 13, 23, 24, 31, 32, 59, 60)),
        "05",
        "jan",
        "DEC",
        "sun",
        "Sat",
        "L",
    ]
    forms = [
        "{}",
        "{}",
        "{}-{}",
        "*/{}",
        "?/{}",
        "{}/{}",
        "{}-{}/{}",
        "{},{}",
        "?",
        "{}#{}",
        "{}-",
        "{}/{}/{}",
    ]
    yield from (
        "@daily",
        "@every 1h30m",
        "@every 1d",
        "@reboot",
        "@DAILY",
        "TZ=UTC 0 * * * *",
        " * * * *\t* ",
    )
    yield from ("* * * *", "* * * * * *", "0 0 30 2 *")
    for _ in range(count):
        fields = ["*"] * 5
        fields[pick(range(5))] = pick(forms).format(*(pick(values) for _ in range(3)))
        yield " ".join(fields)


def test_the_api_server_agrees_on_every_schedule(cluster, namespace):
    cases = list(dict.fromkeys(schedules(250)))
    jobs = [make.cron_job(f"case-{n}", schedule="@daily", containers=[server()]) for n in range(len(cases))]
    for job, schedule in zip(jobs, cases, strict=True):
        job.spec.schedule = schedule
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [job.raw for job in jobs]})
    output = cluster.kubectl(
        "create", "-n", namespace, "--dry-run=server", "-f", "-", input=listed, check=False
    )
    accepted = {cases[int(n)] for n in re.findall(r"case-(\d+) created", output)}
    assert 40 < len(accepted) < len(cases) - 40
    assert {schedule for schedule in cases if schedule_problem(schedule) is None} == accepted
