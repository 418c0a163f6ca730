"""An ordinary PyTorch module, which knows nothing of sspfw."""
import torch
from torch import nn


class ConvNet(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2),
            nn.Conv2d(width, 2 * width, 3, padding=1), nn.BatchNorm2d(2 * width), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(dropout), nn.LazyLinear(10))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))
