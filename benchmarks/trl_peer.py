"""Train an adapter on a mix with TRL's SFTTrainer, as the training benchmark's peer."""

import argparse
import json
from pathlib import Path

from datasets import Dataset
from peft import LoraConfig
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

LAYOUTS = {
    # What group_by_length comes to on a large set. On a benchmark's few rows it would leave much padding.
    "sorted": {"train_sampling_strategy": "sequential"},
    "padded": {},
    "padding-free": {"padding_free": True},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mix", type=Path)
    parser.add_argument("--layout", choices=LAYOUTS, required=True)
    for flag in ("--model", "--device", "--dtype", "--out"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--micro-batch", type=int, required=True, help="the rows of a batch that are computed at once")
    parser.add_argument("--rank", type=int, required=True)
    parser.add_argument("--learning-rate", type=float, required=True)
    args = parser.parse_args()

    conversations = [json.loads(line)["messages"] for line in (args.mix / "train.jsonl").read_bytes().splitlines()]
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    if args.layout == "sorted":
        conversations.sort(key=lambda messages: -len(tokenizer.apply_chat_template(messages, return_dict=False)))
    rows = [{"prompt": messages[:-1], "completion": messages[-1:]} for messages in conversations]
    config = SFTConfig(
        output_dir=args.out,
        use_cpu=args.device == "cpu",
        model_init_kwargs={"dtype": args.dtype},
        bf16=args.dtype == "bfloat16",
        activation_checkpointing=False,
        optim="adamw_torch_fused",
        per_device_train_batch_size=args.micro_batch,
        gradient_accumulation_steps=args.batch_size // args.micro_batch,
        num_train_epochs=1,
        learning_rate=args.learning_rate,
        max_length=None,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **LAYOUTS[args.layout],
    )
    adapter = LoraConfig(r=args.rank, lora_alpha=2 * args.rank, target_modules="all-linear", task_type="CAUSAL_LM")
    trainer = SFTTrainer(
        args.model, config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer, peft_config=adapter
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
