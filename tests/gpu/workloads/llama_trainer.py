"""Trains a small Llama with random weights in bf16, under the Trainer of transformers."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

set_seed(0)
config = LlamaConfig(
    vocab_size=2048,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(config.vocab_size, (32, 512))]
arguments = TrainingArguments(
    "trainer",
    bf16=True,
    max_steps=4,
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    dataloader_num_workers=2,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
trainer = Trainer(LlamaForCausalLM(config), arguments, train_dataset=rows, eval_dataset=rows[:8])
trainer.train()
print(trainer.evaluate()["eval_loss"])
