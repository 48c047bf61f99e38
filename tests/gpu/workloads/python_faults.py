"""Failures whose Python line lies far from the CUDA call. The argument names one, and a comment marks its line."""

import sys
import time

import torch


def compiled():
    gather = torch.compile(lambda rows, picks: rows[picks].tanh().sum(1))
    rows, picks = torch.randn(50, 32, device="cuda"), torch.randint(50, (128,), device="cuda")
    print(gather(rows, picks).sum().item())
    picks[7] = 5000
    sums = gather(rows, picks)  # compiled
    print(sums.sum().item())


def library():
    import transformers  # noqa: PLC0415

    shape = transformers.GPT2Config(vocab_size=100, n_positions=8, n_embd=32, n_layer=1, n_head=2)
    model = transformers.GPT2LMHeadModel(shape).cuda().eval()
    model.generate(torch.ones(1, 6, dtype=torch.long).cuda(), min_new_tokens=5, max_new_tokens=5)  # library


def backward():
    rows = torch.randn(50, 4, device="cuda", requires_grad=True)
    rows.square().sum().backward()
    picks = torch.randint(50, (20,), device="cuda")
    total = rows.index_select(0, picks).sum()
    picks.data[1] = 50_000
    total.backward()  # backward
    print(rows.grad.sum().item())


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        time.sleep(60 * (index == 3))  # worker
        return torch.ones(8)


def loader():
    for batch in torch.utils.data.DataLoader(Slow(), num_workers=1, pin_memory=True):  # loader
        print(batch.cuda().sum().item())


globals()[sys.argv[1]]()
