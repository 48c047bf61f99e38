"""`nan_kinds.py KIND`: a small training job with one way to a NaN, or with values that only look like one.

The line that is to blame ends in a comment with the kind's name.
"""

import sys

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn

KIND = sys.argv[1]
BATCH, LENGTH, WIDTH, WORDS = 4, 60, 128, 512


@triton.jit
def logarithm(source, target, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + places, mask=places < count, other=1.0)
    roots = tl.sqrt(values)  # in Triton
    tl.store(target + places, tl.log(roots + 1), mask=places < count)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.mix = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, words, weights, hidden, is_bad):
        gains = weights.sqrt() if KIND != "triton" else torch.empty_like(weights)  # forward, scaled_forward
        if KIND == "triton":
            logarithm[(4,)](weights, gains, weights.numel(), BLOCK=64)  # triton
        if KIND == "overflow":
            gains = (weights * 2).exp()  # overflow
        if KIND == "log_of_zero":
            gains = weights.log() + 1  # log_of_zero
        if KIND == "absorbed":
            gains = (weights * 2).exp().clamp(max=3)  # absorbed
        if KIND == "leftovers":
            gains = torch.empty_like(weights).copy_(weights)
        if KIND == "unwritten" and is_bad:
            gains = torch.empty(BATCH, LENGTH * 8, device="cuda")[:, :LENGTH] + weights  # unwritten
        states = self.embedding(words) * gains[..., None]
        states = self.mix(states.transpose(1, 2)).transpose(1, 2)
        queries, keys, values = self.project(self.norm(states)).chunk(3, -1)
        scores = (queries @ keys.transpose(1, 2) / WIDTH**0.5).masked_fill(hidden, -torch.inf)
        shares = scores.softmax(-1)  # masked_row
        states = states + shares @ values
        if KIND == "backward":
            states = states + (states * (0.0 if is_bad else 1.0)).square().sum(-1, keepdim=True).sqrt()
        return self.head(states)


def train():
    model = Model().cuda()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    is_scaled = KIND.startswith("scaled")
    scaler = torch.amp.GradScaler(init_scale=2.0**24, backoff_factor=2.0**-6, enabled=is_scaled)
    bad = {"overflow": 70.0, "absorbed": 70.0, "log_of_zero": 0.0, "upload": torch.nan}
    bad |= dict.fromkeys(("forward", "scaled_forward", "triton"), -1.0)
    for step in range(4):
        weights = torch.ones(BATCH, LENGTH)
        hidden = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1)
        if step == 2:
            weights[3, 17] = bad.get(KIND, 1.0)
            hidden[5] |= KIND == "masked_row"
        words = torch.randint(WORDS, (BATCH, LENGTH)).cuda()
        weights = weights.pin_memory().cuda(non_blocking=True)  # upload
        hidden = hidden.cuda()
        if KIND in ("leftovers", "unwritten"):
            litter = [torch.full((size,), torch.nan, device="cuda") for size in (256, 2048, 65536) * 8]
            del litter
        with torch.autocast("cuda", torch.float16 if is_scaled else torch.bfloat16):
            loss = F.cross_entropy(model(words, weights, hidden, step == 2).flatten(0, 1), words.flatten())
        scaler.scale(loss).backward()  # backward
        scaler.unscale_(optimiser)
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        print(step, loss.item(), norm.item() if is_scaled else "")


def graph():
    layer = nn.Linear(WIDTH, WIDTH).cuda()
    batch = torch.ones(BATCH, WIDTH, device="cuda")
    layer(batch.log().half().float()).sum()
    captured = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(captured):
        logs = (batch * 2).log()  # graph
        result = layer(logs.half().float()).sum()
    for value in (2, -2):
        batch[1, 9] = value
        captured.replay()
        print(result.item())


def compiled():
    weights = torch.ones(BATCH, LENGTH, device="cuda")
    weights[3, 17] = -1
    shares = torch.compile(lambda x: (x.sqrt() * 2).softmax(-1))(weights)  # compiled
    print(shares.sum().item())


def generate():
    """The mask is added to the scores, and the logits that are downloaded have minus infinity for all but the best."""
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=WIDTH, n_head=2, attn_implementation="eager")).cuda().half()
    words = torch.randint(WORDS, (2, 12), device="cuda")
    seen = torch.ones_like(words)
    seen[0, :4] = 0
    options = {"do_sample": True, "top_k": 5, "output_scores": True, "return_dict_in_generate": True}
    result = model.eval().generate(words, attention_mask=seen, max_new_tokens=4, pad_token_id=0, **options)
    print([int(scores.cpu().isinf().sum()) for scores in result.scores])
    layer = nn.TransformerEncoderLayer(WIDTH, 2, batch_first=True).cuda()
    causal = nn.Transformer.generate_square_subsequent_mask(LENGTH).cuda()
    loss = layer(torch.randn(BATCH, LENGTH, WIDTH, device="cuda"), causal).square().mean()
    loss.backward()
    print(loss.item())


torch.manual_seed(0)
{"graph": graph, "compiled": compiled, "generate": generate}.get(KIND, train)()
