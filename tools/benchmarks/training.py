"""usage: training.py gpu|launch|upload|generate. For each line of input it works for some steps, and prints the
seconds of one. A line may hold the number of steps. Below 0, rewarp hears nothing of PyTorch's blocks meanwhile."""

import ctypes
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch  # type: ignore  # only a machine with a GPU has it
from torch import nn

WORDS = 1000
UPLOAD_BYTES = 32 << 20


def trainer(width: int, layers: int, batch: int, length: int) -> Callable[[], float]:
    """One step of a transformer in bf16. As in most loops, the host then waits for the loss."""
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
        model = nn.Sequential(nn.Embedding(WORDS, width), nn.TransformerEncoder(layer, layers), nn.Linear(width, WORDS))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> float:
        tokens = torch.randint(WORDS, (batch, length + 1)).pin_memory().cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def uploader() -> Callable[[], float]:
    """A step uploads random floats that a loader thread has just changed, and gives the GPU about 32 ms of work."""
    empty: queue.Queue[torch.Tensor] = queue.Queue()
    full: queue.Queue[torch.Tensor] = queue.Queue()
    for _ in range(3):
        empty.put(torch.randn(UPLOAD_BYTES // 4).pin_memory())

    def load() -> None:
        while True:
            full.put(empty.get().add_(0.001))

    threading.Thread(target=load, daemon=True).start()
    weights = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16) / 90

    def step() -> float:
        batch = full.get()
        values = batch.cuda(non_blocking=True).bfloat16().view(-1, 8192).repeat(8, 1)
        for _ in range(19):
            values = values @ weights
        loss = float(values.sum().item())
        empty.put(batch)
        return loss

    return step


def generator() -> Callable[[], float]:
    """A step is 12 tokens from a small Llama in eager mode, whose calls come from deep Python stacks."""
    import transformers  # type: ignore  # noqa: PLC0415

    shape = {"hidden_size": 512, "intermediate_size": 1536, "num_hidden_layers": 8, "num_attention_heads": 8}
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=8000, **shape)).bfloat16().eval()
        prompt = torch.randint(8000, (1, 16))

    def step() -> float:
        return float(
            model.generate(prompt, max_new_tokens=12, min_new_tokens=12, do_sample=False, pad_token_id=0)[0, -1]
        )

    return step


@cache
def find_attach() -> Callable[[int | None], int]:
    """See recorder/transport/pytorch_hooks.h."""
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "rewarpPyTorch").value or 0
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(address)


@contextmanager
def without_tensors() -> Iterator[None]:
    attach = find_attach()
    handlers = attach(None)
    yield
    attach(handlers)


def main() -> None:
    torch.set_num_threads(1)
    if sys.argv[1] == "gpu":
        step, steps = trainer(2048, 6, 8, 1024), 10
    elif sys.argv[1] == "launch":
        step, steps = trainer(256, 4, 16, 128), 25
    elif sys.argv[1] == "generate":
        step, steps = generator(), 3
    else:
        step, steps = uploader(), 64
    for _ in range(3):
        step()
    for line in sys.stdin:
        count = int(line.strip() or steps)
        with without_tensors() if count < 0 else nullcontext():
            began = time.perf_counter()
            for _ in range(abs(count)):
                step()
            print((time.perf_counter() - began) / abs(count), flush=True)


if __name__ == "__main__":
    main()
