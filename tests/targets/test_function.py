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
