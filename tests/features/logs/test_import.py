"""`registry import`: each tool's logs, the recovery of inputs, and what is written."""

import csv
import gzip
import io
import json

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.catalog import Catalog
from registry.features.logs import import_cases
from registry.features.logs.exchanges import Turn, exchange_of
from registry.features.logs.masking import Masking
from registry.features.logs.matching import Matcher, sends_the_same
from registry.settings import default_settings
from registry.tree.folder import FolderTree, OverlayTree
from tests.support.project import CHECKOUT, settings

FOLDER = "data/prompts/sort"
SYSTEM, USER, ANSWER = "Sort the ticket.", "Ticket: My card broke", '{"queue": "billing"}'
CHAT = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": USER}]
REPLY = {"role": "assistant", "content": ANSWER}
COMPLETION = {"choices": [{"message": REPLY, "finish_reason": "stop"}]}


def prompt_of(user="Ticket: {{ ticket }}", system=SYSTEM):
    files = {
        f"{FOLDER}/system-prompt.jinja": system.encode(),
        f"{FOLDER}/user-prompt.jinja": user.encode(),
    }
    tree = OverlayTree(FolderTree(CHECKOUT / "tests/released"), files)
    return Catalog(tree, default_settings("registry.toml")).prompt("sort")


def imported(tmp_path, content, name="log.jsonl", count=30):
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = import_cases(tmp_path / name, prompt_of(), None, count)
    return result, [tomli.loads(text) for text in result.files.values()]


def row(ticket, answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    messages = [CHAT[0], {"role": "user", "content": f"Ticket: {ticket}"}]
    return {
        "request": {"messages": messages},
        "response": {"choices": [{"message": {**REPLY, "content": text}}]},
    }


def serialised(kind, text):
    return {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "schema", "messages", kind],
        "kwargs": {"content": text},
    }


def parts(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


GEN_AI = {
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
    "gen_ai.input.messages": json.dumps([parts("user", USER)]),
    "gen_ai.output.messages": json.dumps([{**parts("assistant", ANSWER), "finish_reason": "stop"}]),
}
OTLP = [{"key": key, "value": {"stringValue": value}} for key, value in GEN_AI.items()]
ROWS = {
    "chat": {"request": {"model": "m", "messages": CHAT}, "response": COMPLETION},
    "flat": {"messages": CHAT, **COMPLETION},
    "fine-tuning": {"messages": [*CHAT, REPLY]},
    "batch": {"body": {"messages": CHAT}, "response": {"status_code": 200, "body": COMPLETION}, "error": None},
    "responses": {
        "request": {"model": "m", "instructions": SYSTEM, "input": USER},
        "response": {"error": None, "text": {"format": {}}, "output": [{"type": "reasoning"}, {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}]},
    },
    "langfuse": {"type": "GENERATION", "traceId": "t", "model": "m", "input": CHAT, "output": REPLY},
    "langfuse-parsed": {"data": [{"type": "GENERATION", "input": {"messages": CHAT}, "output": json.loads(ANSWER)}]},
    "langfuse-trace": {"input": "Hi", "observations": [{"type": "GENERATION", "input": json.dumps(CHAT), "output": ANSWER}]},
    "langsmith": {
        "run_type": "llm",
        "inputs": {"messages": [[serialised("SystemMessage", SYSTEM), serialised("HumanMessage", USER)]]},
        "outputs": {"generations": [[{"text": ANSWER, "message": serialised("AIMessage", ANSWER)}]]},
    },
    "langsmith-dicts": {
        "inputs": {"messages": [{"type": "system", "data": {"content": SYSTEM}}, {"type": "human", "content": USER}]},
        "outputs": {"generations": [{"text": ANSWER}]},
    },
    "langsmith-openai": {"run_type": "chain", "child_runs": [{"inputs": {"messages": CHAT}, "outputs": COMPLETION}]},
    "reply": {"request": {"input": CHAT}, "reply": COMPLETION},
    "searched": {"request_body": {"messages": CHAT}, "response_body": {"object": "response", "output": [{"type": "web_search_call"}, {"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}]}},
    "langfuse-langchain": {"type": "GENERATION", "input": [*CHAT, {"role": "tool", "content": {"type": "function", "function": {}}}], "output": REPLY},
    "langfuse-decorator": {"type": "GENERATION", "input": {"args": [CHAT], "kwargs": {}}, "output": ANSWER},
    "langsmith-messages": {"inputs": {"messages": CHAT}, "outputs": {"messages": [REPLY]}},
    "langsmith-state": {"inputs": {"messages": CHAT}, "outputs": {"messages": [*CHAT, REPLY]}},
    "langsmith-pairs": {"inputs": {"messages": [["system", SYSTEM], ["human", USER]]}, "outputs": {"output": ["assistant", ANSWER], "usage_metadata": {}}},
    "events": {"attributes": {}, "events": [*({"name": f"gen_ai.{m['role']}.message", "attributes": {"content": m["content"]}} for m in CHAT), {"name": "gen_ai.choice", "attributes": {"message": json.dumps(REPLY)}}]},
    "openinference": {
        "attributes": {"llm.output_messages.0.message.content": ANSWER}
        | {f"llm.input_messages.{n}.message.role": m["role"] for n, m in enumerate(CHAT)}
        | {f"llm.input_messages.{n}.message.contents.0.message_content.text": m["content"] for n, m in enumerate(CHAT)}
    },
    "span": {"name": "chat", "attributes": GEN_AI},
    "otlp": {"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": OTLP}]}]}]},
    "openllmetry": {
        "attributes": {"gen_ai.completion.0.content": ANSWER}
        | {f"gen_ai.prompt.{n}.{key}": value for n, m in enumerate(CHAT) for key, value in m.items()}
    },
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_every_tools_row_gives_the_same_case(tmp_path, name):
    result, cases = imported(tmp_path, [ROWS[name]])
    assert [(c["input"], c["expected"]) for c in cases] == [
        ({"ticket": "My card broke"}, {"queue": "billing"})
    ], result


@pytest.mark.parametrize("more", [{"choices": ["a"]}, {"message": {"to": "x"}}, {"type": "card"}, {"text": "Hi"}, {"error": {"code": 1}}])  # fmt: skip
def test_an_answers_own_keys_are_not_taken_for_the_logs(more):
    answer = {"queue": "billing", **more}
    for output in (answer, json.dumps(answer), {"role": "assistant", "content": answer}):
        assert json.loads(exchange_of({"input": CHAT, "output": output}).answer) == answer


def test_each_tool_says_in_its_own_way_that_an_answer_was_cut_off(tmp_path):
    outputs = [
        {"generations": [[{"text": ANSWER, "generation_info": {"finish_reason": "length"}}]]},
        {**REPLY, "stop_reason": "max_tokens"},
    ]
    spans = [
        {**GEN_AI, "gen_ai.response.finish_reasons": ["length"]},
        {**ROWS["openllmetry"]["attributes"], "gen_ai.completion.0.finish_reason": "length"},
    ]
    rows = [{"input": CHAT, "output": each} for each in outputs]
    result, _ = imported(tmp_path, rows + [{"attributes": each} for each in spans])
    assert result.unmatched == {"the answer was cut off or filtered": 4}


def test_a_tool_call_is_read_from_a_span_and_from_a_fine_tuning_file():
    span = {**ROWS["openllmetry"]["attributes"], "gen_ai.completion.0.tool_calls.0.name": "find"}
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "find"}}]}
    for record in ({"attributes": span}, {"messages": [*CHAT, call]}):
        assert exchange_of(record).tools == ["find"]


def as_csv(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("Id", "Input", "Output"), ("1", json.dumps(CHAT), json.dumps(REPLY))]
    )
    return text.getvalue().encode("utf-8-sig")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps([ROWS["chat"]] * 9000)),  # longer than one read
        ("a.json", json.dumps(ROWS["otlp"], indent=2)),
        ("a.jsonl", f"\r\n{json.dumps(ROWS['chat'])}\r\n\r\n".encode("utf-16")),
        ("a.jsonl", json.dumps(ROWS["chat"]).encode("utf-8-sig")),
        ("a.jsonl.gz", gzip.compress(json.dumps(ROWS["chat"]).encode())),
        ("a.csv", as_csv(",")),
        ("A.CSV", as_csv(";")),
    ],
    ids=range(7),
)
def test_files_as_people_save_them(tmp_path, name, content):
    result, cases = imported(tmp_path, content, name)
    assert ([case["input"] for case in cases], result.unmatched) == (
        [{"ticket": "My card broke"}],
        {},
    )


def test_rows_that_do_not_match_are_counted_with_the_reason(tmp_path):
    other = {"messages": [{"role": "system", "content": "Translate."}, CHAT[1], REPLY]}
    cut = {"messages": CHAT, "choices": [{"message": REPLY, "finish_reason": "length"}]}
    rows = [
        other,
        other,
        cut,
        {"request": {"messages": CHAT}},
        {"attributes": [7]},
        7,
        ROWS["chat"],
    ]

    result, cases = imported(tmp_path, "".join(f"{json.dumps(r)}\n" for r in rows) + '{"cut": ')

    assert (result.rows, result.matched, len(cases)) == (8, 1, 1)
    assert {why: (count, result.first_lines[why]) for why, count in result.unmatched.items()} == {
        "its system message does not fit the template": (2, 1),
        "the answer was cut off or filtered": (1, 3),
        "it holds no answer": (1, 4),
        "its shape is not that of a known log": (1, 5),
        "it is not a JSON object": (1, 6),
        "it is not valid JSON": (1, 8),
    }


words = st.text("abc é\n{}%", min_size=1, max_size=12).map(str.strip).filter(bool)
TEMPLATE = """From {{ who.name }}{% if vip %} (VIP){% endif %}
{% for doc in docs %}[{{ loop.index }}] {{ doc.title }}: {{ doc.text }}
{% endfor %}{% if note %}Note: {{ note }}
{% endif %}Q: {{ question | trim }} /{{ who.name }}"""
VERSION = prompt_of(TEMPLATE).version(None)
MATCHER = Matcher([VERSION])


@given(
    st.fixed_dictionaries(
        {
            "who": st.fixed_dictionaries({"name": st.sampled_from(["Al", "B o"])}),
            "vip": st.sampled_from([True, ""]),
            "docs": st.lists(st.fixed_dictionaries({"title": words, "text": words}), max_size=4),
            "note": words | st.just(""),
            "question": words,
        }
    ),
    st.sampled_from([[], [Turn("user", "Hi"), Turn("assistant", "Hello")]]),
)
def test_inputs_are_recovered_through_conditions_fields_and_loops(inputs, history):
    sent = VERSION.render(inputs, [{"role": t.role, "content": t.text} for t in history])
    turns = [Turn(message["role"], message["content"]) for message in sent]

    found, version = MATCHER.recover(turns)

    assert (found.inputs, found.history) == (inputs, history)
    assert sends_the_same(version, found, turns)


def test_only_stable_fields_are_asserted_and_a_rare_decision_gets_a_case(tmp_path):
    def answer(n, queue="billing"):
        return {"queue": queue, "urgent": False, "order": f"A-{n}", "id": f"r{n}", "confidence": 0.9, "reply": "Sorry", "mood": ["calm", "sad", "ok"][n % 3]}  # fmt: skip

    names = [f"{a}{b}{c}" for a in "bcdfghklmn" for b in "aeiou" for c in "bcdfghklmnprstvwxyz"]
    rows = [row(f"Order A-{n} for {name}", answer(n)) for n, name in enumerate(names)]
    rows += [
        row("Order A-1 for bac", {**answer(1), "mood": "angry"}),
        row("Fraud on A-77", answer(77, "fraud")),
    ]

    _, cases = imported(tmp_path, rows, count=5)

    (rare,) = (case["expected"] for case in cases if case["input"]["ticket"] == "Fraud on A-77")
    assert (len(cases), rare) == (5, {"queue": "fraud", "urgent": False, "order": "A-77"})


def test_near_duplicates_are_dropped(tmp_path):
    long = "please tell me why the parcel that I ordered last week has still not come to my home"
    tickets = ["Where is order 12?", "WHERE IS ORDER 99", long, f"{long} yet", "Cancel it"]
    result, cases = imported(tmp_path, [row(ticket, "Sure.") for ticket in tickets])
    assert (len(cases), result.duplicates) == (3, 2)


@pytest.mark.parametrize("value", ["jo.b+x@mail.example.org", "+44 20 7946 0958", "(415) 555-2671", "415.555.2671", "030 1234567", "4111 1111 1111 1111", "10.2.3.4"])  # fmt: skip
def test_recognisable_personal_data_is_masked(value):
    text = f"It is {value}, thanks."
    masked = Masking([text])(text)
    assert (value[-4:] in masked, masked[:6], masked[-9:]) == (False, "It is ", ", thanks.")


@pytest.mark.parametrize("text", ["415-555-2671x12", "415\u2011555\u20112671", "212-555-9999/415-555-2671", "是415-555-2671。", "电话13812342671", "my number is 4155552671", "?to=jo%40c2671.org", "张三@c2671.com", "2001:db8::8a2e:2671"])  # fmt: skip
def test_personal_data_is_masked_however_it_is_typed(text):
    assert "2671" not in Masking([text])(text)


def test_masking_reads_a_fields_name_and_leaves_the_words_beside_an_address(tmp_path):
    _, (case,) = imported(
        tmp_path, [row("4155552671 邮箱是jo@c.org请", {"home_phone": "4155552671"})]
    )
    assert case["input"]["ticket"] == "+1 202 555 0101 邮箱是person1@example.com请"


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-04",
        "04.03.2026",
        "1 250 000",
        "12.50",
        "Tell me about 48213977",
        "I called about order 48213977",
        "v1.2.3",
    ],
)
def test_dates_and_amounts_are_not_masked(value):
    assert Masking([value])(value) == value


def test_imported_cases_are_masked_run_and_are_not_imported_twice(project, server):
    key = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Kp8Wn3Hs6Bd1Fj5Gc0Ya" * 3
    rows = [
        {"id": "jo@corp.test", **row(f'Mail jo@corp.test """ \\ {{{{ 7*7 }}}} {key}', {"queue": "keys", "to": "jo@corp.test"})},
        row("Call me on 4155552671", {"queue": "billing"}),
    ]  # fmt: skip
    project.commit(
        {
            "registry.toml": settings(server),
            f"{FOLDER}/system-prompt.jinja": SYSTEM,
            f"{FOLDER}/user-prompt.jinja": "Ticket: {{ ticket }}",
            "log.jsonl": "".join(f"{json.dumps(each)}\n" for each in rows),
            "prose.jsonl": json.dumps(row("Hello", "Hello to you too.")),
        }
    )

    def run(*more):
        return project.run("import", *more, "--prompt", "sort")

    assert "would write 2 cases" in run("log.jsonl", "--plan").stdout
    assert project.git("status", "--porcelain") == ""
    assert "Read every file" in run("log.jsonl").stdout
    assert "Wrote 0 cases" in run("log.jsonl").stdout
    files = list((project.root / FOLDER / "normal").iterdir())
    written = "".join(f"{file.name}{file.read_text()}" for file in files)
    assert [text for text in ("corp.test", "sk-ant", "4155552671") if text in written] == []
    server.script = lambda call: '{"queue": "keys", "to": "person1@example.com"}'
    report = project.run("test", "-f", "json").json
    assert sorted(case["status"] for case in report["prompts"][0]["suites"][0]["cases"]) == [
        "failing",
        "passing",
    ]
    assert "need a rubric, or prefer" in run("prose.jsonl").stdout
    assert (run("registry.toml").status, run("absent.jsonl").status) == (1, 2)
