import re
import shlex
from pathlib import Path

from headway.cli.parser import command_parser


def test_it_has_the_front_matter_of_a_skill(headway):
    _, front, _ = headway.ok("skill").split("---\n", 2)
    fields = dict(line.split(": ") for line in front.splitlines())
    assert fields["name"] == "headway"
    assert 0 < len(fields["description"]) <= 1024


def test_it_teaches_the_thresholds_in_force(headway, engine, home):
    Path(home.config).write_text("[classes]\nheavy = 750\n")
    assert re.search(r"`heavy` .* 750 s", headway.json("skill")["text"])


def test_its_commands_are_real(headway):
    text = headway.ok("skill")
    examples = re.findall(r"^headway [^>\n]+|(?<=`)headway \w+ [^`]+", text, re.MULTILINE)
    assert len(examples) >= 8
    for example in examples:
        _, command, *words = shlex.split(example)
        command_parser(command).parse_args(words)
