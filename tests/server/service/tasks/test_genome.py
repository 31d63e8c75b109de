import json

import jsonschema
import pytest

from reflexion import InvalidInput
from reflexion.service.tasks.start import Genome, load_genome
from tests.support.samples import CHECKOUT

EXAMPLE = CHECKOUT / "examples" / "genome.json"


def test_the_published_schema_is_the_codes_and_accepts_the_example():
    schema = json.loads(EXAMPLE.with_suffix(".schema.json").read_text())
    assert schema == {"$schema": schema["$schema"], **Genome.model_json_schema()}
    jsonschema.validate(json.loads(EXAMPLE.read_text()), schema)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_genome_is_read_however_it_was_saved(project, encoding):
    file = project / "genome.json"
    file.write_bytes('{"system_prompt": "Sé breve.",\r\n"maxAttempts": "5"}'.encode(encoding))
    genome = load_genome(file)
    assert (genome.system_prompt, genome.max_attempts) == ("Sé breve.", 5)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (None, "Check the path"),
        ('{"maxAttempts": 3,}', "line 1 column 19.*A genome looks like"),
        ("[]", "does not hold a JSON object"),
        ('{"maxAtempts": 3}', "Did you mean `maxAttempts`"),
        ('{"bufferCap": 10}', "`bufferCap`.*1000"),
        ('{"escalation": ["panic"]}', "'redefine', 'break_down' or 'abandon'"),
    ],
)
def test_a_broken_genome_says_what_to_do(project, text, advice):
    if text:
        (project / "genome.json").write_text(text)
    with pytest.raises(InvalidInput, match=f"genome.json.*{advice}"):
        load_genome("genome.json")
