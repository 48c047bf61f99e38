"""Trains ResNet-18 in bf16, fed by forked loader processes and a pinning thread."""

import torch
import torchvision

torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randn(64, 3, 96, 96), torch.randint(10, (64,)))
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for images, labels in torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, pin_memory=True):
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda(non_blocking=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
print(model.conv1.weight.cpu().abs().sum().item())
