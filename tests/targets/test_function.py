import pytest

from registry.targets.function import find_function
from registry.tree.folder import FolderTree


@pytest.mark.parametrize(
    ("signature", "inputs", "arguments"),
    [
        ("text", {"question": "Hi"}, {"text": "Hi"}),
        ("text='', loud=False", {"question": "Hi"}, {"text": "Hi"}),
        ("a, *, b", {"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 2}),
        ("a, **more", {"a": 1, "c": 3}, {"a": 1, "c": 3}),
        ("a, b", {"question": "Hi"}, {}),
    ],
)
def test_inputs_go_to_parameters_without_the_file_being_run(tmp_path, signature, inputs, arguments):
    (tmp_path / "app.py").write_text(f"raise SystemExit\nasync def answer({signature}): ...\n")
    assert find_function(FolderTree(tmp_path), "app.py", "answer").arguments(inputs) == arguments


@pytest.mark.parametrize(
    ("signature", "taker"),
    [
        ("user_id, user_message, tone='plain'", "user_message"),
        ("count: int, note: 'None | str', text=''", "note"),
        ("a: list[str], b: typing.Annotated[str, 'asked']", "b"),
        ("a: strange", None),
    ],
)
def test_a_text_goes_to_the_parameter_that_is_meant_for_it(tmp_path, signature, taker):
    (tmp_path / "app.py").write_text(f"def answer({signature}): ...\n")
    assert find_function(FolderTree(tmp_path), "app.py", "answer").text_parameter == taker
