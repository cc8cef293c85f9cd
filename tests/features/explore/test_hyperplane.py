from registry.features.explore.hyperplane import read_verify
from registry.yamlfile import Document


def test_every_credential_written_in_the_file_is_a_secret():
    text = """
        file: agent.py
        function: answer
        llm_model: openai/scripted
        llm_api_key: os.environ/MY_KEY
        llm_aws_session_token: first
        llm_vertex_credentials: second
        llm_extra_headers: {Authorization: Bearer third}
        llm_max_tokens: 100
    """
    assert read_verify(Document(text, "verify.yaml")).secrets == ["first", "second", "third"]
