"""What servers do besides answering: each kind of failure, and what becomes of the run."""

import socketserver
import threading
import time

import pytest

import fmlbench
from fmlbench.llm.providers.openai_api import is_openai_or_azure

from model_server import KEY, ModelServer, Raw, Say, error, scoring, shell_task
from support import column, rows

# In the manner of these servers' messages.
TOO_LONG = {
    "OpenAI": error(400, "Too many.", code="context_length_exceeded"),
    "OpenAI, by the minute": error(429, "Request too large for gpt-5.4 on tokens per min (TPM)"),
    "vLLM": error(400, "The decoder prompt is longer than the maximum model length of 4096."),
    "vLLM, with no cap": error(400, "max_tokens must be at least 1, got -12."),
    "Bedrock": Raw(400, {"message": "Input is too long for requested model."}),
    "Anthropic": error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    "Gemini": Raw(400, [error(400, "The input token count (9) exceeds the maximum (8).").body]),
    "llama.cpp": error(500, "the request exceeds the available context size"),
    "TGI": Raw(422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096."}),
    "a proxy": Raw(413, "<html>413</html>"),
    "OpenRouter": Raw(200, error(0, "maximum context length is 8192 tokens", code=400).body),
}
FILTERED = {
    "Azure": error(400, "The response was filtered.", code="content_filter"),
    "OpenAI": error(400, "Invalid prompt: it may violate our rules.", code="invalid_prompt"),
    "Anthropic": error(400, "Output blocked by content filtering policy"),
    "OpenRouter": error(403, "This model requires moderation. Your input was flagged."),
}
ASKS_EACH_STEP = """
def search(lab):
    while lab.steps_left:
        reply = lab.ask(f"Step {len(lab.steps) + 1}")
        lab.step({}, idea=reply.problem or reply)
"""


def open_lab(task, server, model="m", **options):
    return fmlbench.open_lab(task, model=model, base_url=server.url, **options)


def test_too_long_in_any_words_is_told_to_the_agent_and_a_filter_is_a_refusal(task, server):
    server.answer = lambda prompt: (TOO_LONG if prompt[0] == "L" else FILTERED)[prompt[1:]]
    with open_lab(task, server) as lab:
        for name in TOO_LONG:
            with pytest.raises(fmlbench.PromptTooLong):
                lab.ask(f"L{name}")
        for name in FILTERED:
            assert "refused" in lab.ask(f"F{name}").problem
    assert len(server.requests) == len(TOO_LONG) + len(FILTERED)
    assert rows("SELECT status, cost_usd FROM runs JOIN cost USING (run_id)") == [
        {"status": "finished", "cost_usd": 0}
    ]


def test_a_long_prompt_that_is_refused_for_no_known_reason_is_shortened(tmp_path, server, cli):
    task = shell_task(tmp_path / "big", files={"repo/model.py": "VAL=0.5\n" + "#pad\n" * 3000})
    edit = "model.py\n<<<<<<< SEARCH\nVAL=0.5\n=======\nVAL=0.6\n>>>>>>> REPLACE\n"
    refusal = error(400, "More tokens than fit.", code="invalid_parameter_error")
    server.answer = lambda prompt: refusal if len(prompt) > 12_000 else edit
    assert cli("run", task, "aide", *server.options, "--steps", 1).status == 0
    assert len(server.prompts[0]) > 12_000
    assert column("SELECT val_score FROM steps") == [0.6]


@pytest.mark.parametrize("failure", [error(400, "Nein."), Raw(403, "You have been blocked.")])
def test_a_prompt_that_always_fails_costs_one_resume_and_not_the_run(
    failure, task, tmp_path, server, cli
):
    (tmp_path / "mine.py").write_text(ASKS_EACH_STEP)
    server.answer = lambda prompt: failure if prompt == "Step 2" else "Fine."
    assert cli("run", task, "mine.py", *server.options, "--steps", 3).status == 1
    assert cli("resume", "latest").status == 0
    assert server.prompts == ["Step 1", "Step 2", "Step 2", "Step 3"]
    first, second, third = column("SELECT idea FROM steps ORDER BY step")
    assert (first, "refused" in second, third) == ("Fine.", True, "Fine.")


def test_a_filters_message_is_neither_sent_to_the_model_nor_taken_for_its_plan(task, server, cli):
    server.script = [FILTERED["Azure"]] * 2
    ran = cli("run", task, "aide", *server.options, "--steps", 1)
    assert (ran.status, "a content filter stopped a prompt" in ran.err) == (0, True)
    assert server.url not in server.prompts[1]
    assert rows("SELECT status, idea FROM steps") == [{"status": "rejected", "idea": "draft"}]


def test_a_closed_account_is_no_content_filter_and_spends_no_step(task, server, cli):
    server.answer = lambda prompt: error(403, "Your account is suspended under our usage policy.")
    assert cli("run", task, "aide", *server.options, "--steps", 2).status == 1
    assert (len(server.requests), column("SELECT step FROM steps")) == (1, [])


def test_a_bad_setting_is_never_taken_for_the_prompts_fault(task, server):
    server.answer = lambda prompt: error(400, "top_k is out of range")
    with pytest.raises(fmlbench.FmlbenchError, match="top_k"), open_lab(task, server) as lab:
        with pytest.raises(fmlbench.PromptTooLong):
            lab.ask("word " * 5000)
        lab.ask("word " * 5000, top_k=-1)
    assert column("SELECT stop_reason FROM runs") == ["provider"]


def test_a_reply_that_the_server_broke_off_is_paid_for_and_not_used(task, server):
    server.script = [Say("Ha", "abort"), "Whole.", Say("Ha", "MAX_TOKENS")]
    with open_lab(task, server) as lab:
        assert lab.ask("One") == "Whole."
        assert "cut off" in lab.ask("Two").problem
    assert column("SELECT input_tokens FROM cost") == [server.count["input_tokens"]]


def test_a_long_outage_ends_no_run(task, server):
    outage = [Raw(0), Raw(503), Raw(429), Raw(200, "<html>"), error(400, "Upstream overloaded.")]
    server.script = ["Up.", *outage * 8, "Up again."]
    with open_lab(task, server) as lab:
        assert [lab.ask("One"), lab.ask("Two")] == ["Up.", "Up again."]


def test_a_prompt_that_the_server_cuts_in_silence_is_noticed_and_paid_for(task, server, caplog):
    server.context = 2048
    with open_lab(task, server) as lab:
        assert lab.ask("word " * 100) == "Hello."
        with pytest.raises(fmlbench.PromptTooLong, match="OLLAMA_CONTEXT_LENGTH"):
            lab.ask("word " * 3000)
    assert "cuts long prompts to 2,048 tokens" in caplog.text
    assert column("SELECT input_tokens FROM cost") == [server.count["input_tokens"]]


def test_a_cut_that_leaves_more_tokens_than_words_is_noticed_when_it_repeats(task, server):
    server.context = 2048
    with open_lab(task, server) as lab:
        assert lab.ask("word " * 1000) == "Hello."  # it may have just so many tokens
        with pytest.raises(fmlbench.PromptTooLong):
            lab.ask("word " * 1500)


def keep_alive(line):
    for _ in range(200):
        yield line
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("shape", "line", "kind"),
    [
        ("openai", "\n", "application/json"),
        ("anthropic", 'event: ping\ndata: {"type": "ping"}\n\n', "text/event-stream"),
    ],
    ids=["blank lines", "pings"],
)
def test_keep_alive_lines_do_not_put_off_the_time_out(shape, line, kind, task, caplog):
    with ModelServer(shape) as server, open_lab(task, server, f"{shape}/m") as lab:
        server.script = [Raw(200, keep_alive(line), {"content-type": kind}), "In time."]
        assert lab.ask("Hi", timeout=1) == "In time."
    assert "did not answer: timed out" in caplog.text


def test_the_cap_is_renamed_only_for_openai_azure_or_a_proxy_that_asks(task, server):
    assert is_openai_or_azure("https://api.openai.com/v1")
    assert is_openai_or_azure("https://ours.openai.azure.com/openai/v1")
    assert not is_openai_or_azure("https://api.openai.com.example/v1")
    server.script = ["Ollama", error(400, "Unsupported: use 'max_completion_tokens' instead.")]
    with open_lab(task, server, "openai/m", params={"model.max_tokens": 9}) as lab:
        assert [lab.ask(prompt) for prompt in "abc"] == ["Ollama", "Hello.", "Hello."]
    caps = [name for request in server.requests for name in request if name.startswith("max_")]
    assert caps == ["max_tokens"] * 2 + ["max_completion_tokens"] * 2


def test_a_call_goes_through_a_socks_proxy(task, server, monkeypatch):
    asked_for = []

    class Socks(socketserver.BaseRequestHandler):
        """Agrees to the connection, and has the model's server answer on it."""

        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\5\0")
            asked_for.append(int.from_bytes(self.request.recv(64)[-2:]))
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            server.finish_request(self.request, self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        with open_lab(task, server) as lab:
            assert lab.ask("Hi") == "Hello."
    assert asked_for == [server.server_port]


def test_what_runs_is_what_the_model_wrote_or_nothing(task, server, cli, monkeypatch):
    harmless = {"EOS_TOKEN": "<|endoftext|>", "MY_TOKEN": "<|begin_of_text|>"}
    for name, value in harmless.items():
        monkeypatch.setenv(name, value)
    tokens = " ".join(harmless.values())
    server.script = [scoring(0.6, tokens)]
    server.answer = lambda prompt: scoring(0.7, KEY)
    ran = cli("run", task, "aide", *server.options, "--steps", 2)
    assert "If that is no secret, unset the variable" in ran.err
    kept, rejected = rows("SELECT val_score, reason FROM steps ORDER BY step")
    assert (kept["val_score"], rejected["val_score"]) == (0.6, None)
    assert "which was taken out" in rejected["reason"]
    assert f"+# edit {tokens}\n" in cli("show", "latest", "--step", 1).out
