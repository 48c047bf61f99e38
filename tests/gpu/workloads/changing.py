"""Trains a small language model for `rewarp diff`. Words change one thing in step 3: "constant", "batch" or "rate".

With "llama" the model is one of transformers, and with "fp16" it has a loss scaler. The backward pass of its attention
and its `index_add_` add floats atomically, so each run drifts.
"""

import sys

import torch
from torch import nn
from torch.nn import functional

WORDS, WIDTH, LENGTH, BATCH = 2048, 256, 256, 8


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, hidden):
        heads = self.mix(self.norm(hidden)).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        return hidden + self.feed(attended.transpose(1, 2).flatten(2))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layers, self.head = (
            nn.Embedding(WORDS, WIDTH),
            nn.Sequential(Layer(), Layer()),
            nn.Linear(WIDTH, WORDS),
        )

    def forward(self, tokens):
        hidden = self.layers(self.embed(tokens))
        topics = hidden.new_zeros(16, WIDTH).index_add_(0, tokens.flatten() % 16, hidden.flatten(0, 1))
        return self.head(hidden + topics.mean(0) / 100)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": WIDTH, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 4}
    return LlamaForCausalLM(LlamaConfig(vocab_size=WORDS, **sizes))


def changes(word, step):
    return word in sys.argv and step == 3


torch.manual_seed(0)
model = (llama() if "llama" in sys.argv else Model()).cuda()
optimiser = torch.optim.AdamW(model.parameters(), 1e-3, fused="llama" not in sys.argv)
scaler = torch.amp.GradScaler(enabled="fp16" in sys.argv)
texts = torch.randint(0, WORDS, (5 * BATCH, LENGTH + 1))
if "batch" in sys.argv:
    texts[3 * BATCH + 2, 17] = (texts[3 * BATCH + 2, 17] + 5) % WORDS
loader = torch.utils.data.DataLoader(texts, BATCH, num_workers=1, pin_memory=True)
for step, text in enumerate(loader):
    text = text.cuda(non_blocking=True)  # the batch
    with torch.autocast("cuda", torch.float16 if "fp16" in sys.argv else torch.bfloat16):
        scores = model(text[:, :-1])
        scores = getattr(scores, "logits", scores) * (0.91 if changes("constant", step) else 0.9)  # the constant
        loss = functional.cross_entropy(scores.flatten(0, 1), text[:, 1:].flatten())
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.param_groups[0]["lr"] = 2e-3 if changes("rate", step) else 1e-3
    scaler.step(optimiser)  # the rate
    scaler.update()
    optimiser.zero_grad()
    print(step, loss.item())
