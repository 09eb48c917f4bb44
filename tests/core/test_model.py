from argparse import ArgumentParser

import pytest

from headway.cli import flags
from headway.core import api
from headway.core.model import ArmRequest, ArmTerms, Job, JobOptions
from headway.core.policy.arming import next_generation

JOB = Job(tag="a", label="b")


def test_each_field_of_a_job_is_declared_once_and_is_flat():
    declared = [name for part in (Job, *Job.__bases__) for name in part.__annotations__]
    assert sorted(declared) == sorted(JOB.as_dict())
    assert vars(JOB.replace(pid=1, count=2)) == {"tag": "a", "label": "b", "pid": 1, "count": 2}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: JOB.replace(stat="disarmed"), "Job has no field 'stat'"),
        (lambda: Job(tag="a", label="b", pdi=1), "Job has no field 'pdi'"),
        (lambda: Job(tag="a"), "Job needs the field 'label'"),
        (lambda: Job.from_stored({"tag": "a", "newer": 1}), "Job needs the field 'label'"),
    ],
)
def test_a_misspelt_or_missing_field_is_refused(make, words):
    with pytest.raises(TypeError, match=words):
        make()


def test_a_stored_field_of_another_release_is_kept():
    assert vars(Job.from_stored({"tag": "a", "label": "b", "newer": 1}).replace(pid=1))["newer"] == 1


def test_the_flags_and_the_python_api_have_every_arming_option():
    flags.add_arming(parser := ArgumentParser())
    options = {*ArmTerms.FIELDS, *JobOptions.FIELDS}
    assert vars(parser.parse_args([])).keys() == options
    assert api.Options.__annotations__.keys() ^ options == {"home", "label"}


def test_a_retry_inherits_the_options(engine):
    request = ArmRequest(
        watch=["/w"], logs=["/l"], expect=["/a", "/b"], fail_on=["x"], done_on=["y"], kind="k", thread="t", turn="u"
    )
    job = engine.arm(request).job.replace(finished=["/a"])
    assert next_generation(job).options() == request.options() | {"expect": ["/b"], "generation": 2}
