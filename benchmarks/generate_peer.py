"""A peer: transformers' `generate` on batches of prompts sorted by length."""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path, help="a JSON object with each prompt's messages by its id")
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--dtype", required=True)
    parser.add_argument("--max-tokens", type=int, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--top-p", type=float, default=1)
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype, device_map=options.device)
    names, conversations = zip(*json.loads(options.conversations.read_bytes()).items(), strict=True)
    prompts = tokenizer.apply_chat_template(list(conversations), add_generation_prompt=True, return_dict=False)
    decoding = {"do_sample": options.temperature > 0, "repetition_penalty": 1.0}
    if options.temperature > 0:
        decoding |= {"temperature": options.temperature, "top_p": options.top_p, "top_k": 0}
    order = sorted(range(len(prompts)), key=lambda number: -len(prompts[number]))
    replies = {}
    for start in range(0, len(order), options.batch_size):
        numbers = order[start : start + options.batch_size]
        batch = tokenizer.pad({"input_ids": [prompts[number] for number in numbers]}, return_tensors="pt").to(
            model.device
        )
        with torch.inference_mode():
            ids = model.generate(**batch, max_new_tokens=options.max_tokens, **decoding)
        texts = tokenizer.batch_decode(ids[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)
        replies |= {names[number]: text for number, text in zip(numbers, texts, strict=True)}
    options.out.write_text(json.dumps(replies))


if __name__ == "__main__":
    main()
