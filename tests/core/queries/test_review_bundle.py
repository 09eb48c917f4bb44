import pytest
from markdown_it import MarkdownIt

from headway.core.errors import Refusal
from headway.core.model import ArmRequest, Diagnosis, Look, Observation, ProcessRow
from headway.core.policy.progress import expire
from headway.core.queries.review_bundle import bundle
from headway.core.store.spool import Spool

SECTIONS = ["Job", "Diagnosis", "Process tree", "Timeline", "Last output", "Audit entries"]
SECRET = "zq7" + "Vx9wk"


def sections(markdown):
    """Each section's code block, as a CommonMark parser finds it."""
    tokens = MarkdownIt().parse(markdown)
    return {
        tokens[at + 1].content: tokens[at + 3].content
        for at, token in enumerate(tokens)
        if (token.type, token.tag) == ("heading_open", "h2")
    }


@pytest.fixture
def export(engine, clock, home):
    """The bundle of a stalled job in which `text` stands wherever text can."""

    def export(text, output=""):
        job = engine.arm(ArmRequest(tag="a", label=text, why=text, command=["tool", text], watch=[text])).job
        spool = Spool(home.spool(job.spool_name))
        spool.write(f"{output}{text}\n".encode())
        spool.close()
        engine.report("a", phase=text)
        engine.heartbeat("a", text)
        look = Look(
            diagnosis=Diagnosis(cause="lock", summary=text, next_step=text),
            blind=[("logs", text)],
            processes=[ProcessRow(pid=7, depth=0, name=text, state="sleeping")],
        )
        clock.advance(301)
        job = engine._apply(job.id, [lambda job, now: expire(job, look, now)])
        return bundle(engine, job, look)

    return export


@pytest.mark.parametrize("text", ["plain words", "```", "x\n````\n## Gotcha\n<img src=x>\u2028```\r~~~ \x1b[5m"])
def test_every_section_holds_the_text_and_none_lets_it_out(export, text):
    markdown = export(text)
    found = sections(markdown)
    assert list(found) == SECTIONS
    assert all(text[:1] in block for block in found.values())
    prose = [token.content for token in MarkdownIt().parse(markdown) if token.type in ("inline", "html_block")]
    assert prose[2:] == SECTIONS
    assert all(line.isprintable() for line in markdown.split("\n"))


@pytest.mark.parametrize("text", [f"password={SECRET}", f"to https://ann:{SECRET}@example.test/x"])
def test_secrets_are_masked_in_every_section(export, text):
    markdown = export(text)
    assert SECRET not in markdown
    assert all("***" in block for block in sections(markdown).values())


def test_a_secret_is_masked_before_its_line_is_shortened(export):
    assert "zq7" not in export("end", output=f"{'x' * 380} https://ann:{SECRET}{'9' * 50}@example.test\n")


def test_a_key_whose_header_has_scrolled_away_is_masked(export):
    kind = "PRIVATE " + "KEY"
    key = [f"-----BEGIN {kind}-----", *[f"{SECRET * 7}{number:08}" for number in range(60)], f"{SECRET}=="]
    assert SECRET not in export("end", output="\n".join([*key, f"-----END {kind}-----\n"]))


def test_a_long_history_is_cut_but_keeps_the_failure(engine, clock):
    with engine.store.database:
        engine.arm(ArmRequest(tag="a"))
        engine.report("a", failed="disk quota")
        for count in range(100):
            clock.advance(1)
            engine.heartbeat("a", f"{count} rows")
    found = sections(bundle(engine, engine.job("a"), Look()))
    assert "(60 earlier records left out)" in found["Timeline"] and "disk quota" in found["Timeline"]
    assert found["Audit entries"].startswith("(earlier entries left out")
    assert found["Audit entries"].endswith("99 rows\n")


def test_an_earlier_job_of_the_same_tag_is_left_out(engine):
    engine.arm(ArmRequest(tag="a", label="older"))
    engine.disarm("a", "completed")
    engine.arm(ArmRequest(tag="a", label="newer"))
    with pytest.raises(Refusal):
        engine.arm(ArmRequest(tag="a"))
    audit = sections(bundle(engine, engine.job("a"), Look()))["Audit entries"]
    assert "older" not in audit and "newer" in audit and "arm refused" in audit


def test_different_lines_of_progress_are_not_shown_as_repeats(engine):
    job = engine.arm(ArmRequest()).job
    job = engine.observe(job.id, [Observation(source="output", verdict="progress", text="unit 9", count=9)])
    assert "output (+8 more): unit 9" in bundle(engine, job, Look())
