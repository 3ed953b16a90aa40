"""Stand-ins for the two models that a user brings to the full profile of `unlearning`."""

import string

CHAT = (
    "{{ date_string }}"
    "{% for message in messages %}<{{ message.role }}>{{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
MARKS = ["<unknown>", "<user>", "<assistant>", "<end>"]


def bring(tmp_path, monkeypatch):
    """Saves two tiny random Llamas whose tokens are characters, and names them in the variables."""
    import torch
    from tokenizers import Tokenizer, models
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    numbers = {token: number for number, token in enumerate([*MARKS, *string.printable])}
    characters = Tokenizer(models.BPE(numbers, [], unk_token="<unknown>"))
    characters.add_special_tokens(MARKS)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=characters, eos_token="<end>", chat_template=CHAT
    )
    # As in Llama-3.2-1B, the embeddings are tied, heads share keys and the rotations are scaled.
    config = LlamaConfig(
        vocab_size=len(numbers),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=1,
        tie_word_embeddings=True,
        initializer_range=0.3,
        max_position_embeddings=1024,
        rope_parameters={
            "rope_type": "llama3",
            "rope_theta": 500_000.0,
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    )
    for seed, name in enumerate(("FULL", "RETAIN90")):
        folder = tmp_path / f"llama-{name.lower()}"
        torch.manual_seed(seed)
        LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        monkeypatch.setenv(f"FMLBENCH_TOFU_LLAMA_{name}", str(folder))
