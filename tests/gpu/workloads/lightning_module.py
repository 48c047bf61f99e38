"""Trains and validates a small network in fp16 under Lightning, with a loss scaler, clipping and a metric."""

import os

import lightning
import torch
import torchmetrics
from torch import nn


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 32, 3),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(512, 10),
        )
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=10)

    def training_step(self, batch):
        loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def validation_step(self, batch):
        self.accuracy(self.layers(batch[0]), batch[1])
        self.log("accuracy", self.accuracy)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


lightning.seed_everything(0)
data = torch.utils.data.TensorDataset(torch.randn(96, 3, 32, 32), torch.randint(10, (96,)))
loader = torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, pin_memory=True)
trainer = lightning.Trainer(
    devices=1,
    num_nodes=int(os.environ.get("WORLD_SIZE", 1)),
    max_epochs=2,
    precision="16-mixed",
    gradient_clip_val=1,
    log_every_n_steps=1,
    enable_progress_bar=False,
)
trainer.fit(Classifier(), loader, loader)
print(trainer.callback_metrics)
