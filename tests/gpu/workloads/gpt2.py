"""Samples text from a GPT-2 with random weights."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(n_layer=4)).cuda().eval()
prompt = torch.tensor([[464, 2068, 7586, 21831]]).cuda()
print(model.generate(prompt, max_new_tokens=24, do_sample=True, top_k=50, pad_token_id=0).tolist())
