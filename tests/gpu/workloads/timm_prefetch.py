"""Trains a small ConvNeXt of timm in bf16, fed by timm's loader, which uploads on a stream of its own."""

import timm
import torch
from timm.data.loader import PrefetchLoader
from timm.optim import create_optimizer_v2
from timm.utils import ModelEmaV3

torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randint(256, (64, 3, 64, 64), dtype=torch.uint8), torch.randint(10, (64,)))
loader = PrefetchLoader(torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, pin_memory=True))
model = timm.create_model("convnext_atto", num_classes=10, drop_path_rate=0.1).cuda()
average = ModelEmaV3(model)
optimizer = create_optimizer_v2(model, "adamw", lr=1e-3)
for images, labels in loader:
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    average.update(model)
    print(loss.item())
print(average.module.head.fc.weight.sum().item())
