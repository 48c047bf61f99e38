"""A PyTorch project's tests, for `pytest --rewarp`. All pass; only the one that forgets to wait has a race."""

import time

import lightning
import pytest
import timm
import torch
import transformers
import triton
import triton.language as tl

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def weights():
    return torch.randn(512, 512, device="cuda", generator=torch.Generator("cuda").manual_seed(0))


def test_on_the_host():
    assert torch.ones(3).sum() == 3


@needs_cuda
@pytest.mark.parametrize("waits", [True, False], ids=["waits", "forgets_to_wait"])
def test_side_stream(weights, waits):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        hidden = weights @ weights  # one side
    time.sleep(0.5)
    if waits:
        torch.cuda.current_stream().wait_stream(side)
    total = hidden.abs().sum().item()  # other side
    assert total == pytest.approx((weights.cpu() @ weights.cpu()).abs().sum().item(), rel=1e-3)


@needs_cuda
def test_transformers():
    config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=64, vocab_size=128, n_positions=32)
    model = transformers.GPT2LMHeadModel(config).cuda()
    tokens = torch.randint(128, (4, 32), device="cuda")
    model(tokens, labels=tokens).loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@needs_cuda
def test_timm():
    model = timm.create_model("resnet10t", num_classes=10).cuda().eval()
    images = torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(model(images.cuda()).cpu(), model.cpu()(images), atol=1e-2, rtol=1e-2)


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


@needs_cuda
def test_lightning(tmp_path):
    model, data = Regression(), torch.randn(64, 8)
    before = model.training_step(data).item()
    trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=2, default_root_dir=tmp_path, logger=False)
    trainer.fit(model, torch.utils.data.DataLoader(data, batch_size=16, pin_memory=True))
    assert model.training_step(data).item() < before


@triton.jit
def add_one(values, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(values + at, tl.load(values + at, at < count) + 1, at < count)


@needs_cuda
def test_triton():
    values = torch.arange(1000, device="cuda")
    add_one[(4,)](values, 1000, 256)
    assert values.tolist() == list(range(1, 1001))
