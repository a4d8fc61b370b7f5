"""Image models. `full` gives the published size; otherwise a narrow, shallow one."""

import torch
from torch import nn
from torchvision import models
from torchvision.models import efficientnet, mobilenetv3

from .case import Case


def classification(model, size):
    return Case(
        model, {"x": torch.randn(4, 3, size, size)}, "cross_entropy", torch.randint(10, (4,))
    )


def segmentation(model, size, name="x"):
    labels = torch.randint(5, (4, size, size))
    return Case(model, {name: torch.randn(4, 3, size, size)}, "cross_entropy", labels)


def resnet18(full):
    layers = [2, 2, 2, 2] if full else [1, 1, 1, 1]
    model = models.ResNet(models.resnet.BasicBlock, layers, num_classes=10)
    return classification(model, 224 if full else 64)


def mobilenet_v2(full):
    stages = None if full else [[1, 16, 1, 1], [6, 24, 2, 2]]
    model = models.MobileNetV2(10, inverted_residual_setting=stages, dropout=0)
    return classification(model, 224 if full else 32)


def mobilenet_v3_small(full):
    stages, width = mobilenetv3._mobilenet_v3_conf("mobilenet_v3_small")
    model = models.MobileNetV3(stages if full else stages[:4], width, num_classes=10, dropout=0)
    return classification(model, 224 if full else 64)


def efficientnet_b0(full):
    stages, width = efficientnet._efficientnet_conf("efficientnet_b0", width_mult=1, depth_mult=1)
    model = models.EfficientNet(
        stages if full else stages[:2], 0, 0, num_classes=10, last_channel=width
    )
    return classification(model, 224 if full else 32)


def vit(full):
    sizes = (224, 16, 12, 12, 768, 3072) if full else (32, 8, 2, 2, 32, 64)
    model = models.VisionTransformer(*sizes, num_classes=10)
    nn.init.normal_(model.heads.head.weight, std=0.02)  # it starts at zero, and hides the rest
    return classification(model, sizes[0])


def lraspp(full):
    stages, width = mobilenetv3._mobilenet_v3_conf("mobilenet_v3_large", dilated=True)
    features = models.MobileNetV3(stages if full else stages[:4], width).features
    low, high = (4, 16) if full else (1, 5)
    backbone = models._utils.IntermediateLayerGetter(features, {str(low): "low", str(high): "high"})
    channels = features[low].out_channels, features[high].out_channels
    model = models.segmentation.LRASPP(backbone, *channels, 5)
    return segmentation(model, 224 if full else 32, "input")


class UNet(nn.Module):
    def __init__(self, width):
        super().__init__()

        def block(inputs, outputs):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")
            return nn.Sequential(convolution, nn.GroupNorm(4, outputs), nn.LeakyReLU())

        self.down = nn.ModuleList([block(3, width), block(width, 2 * width)])
        self.middle = block(2 * width, 4 * width)
        self.widen = nn.ModuleList(
            [nn.ConvTranspose2d(4 * width, 2 * width, 2, 2), nn.Upsample(scale_factor=2)]
        )
        self.up = nn.ModuleList([block(4 * width, 2 * width), block(3 * width, width)])
        self.head = nn.Conv2d(width, 5, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for widen, block in zip(self.widen, self.up, strict=True):
            x = block(torch.cat([widen(x), skips.pop()], 1))
        return self.head(x)


def unet(full):
    return segmentation(UNet(32 if full else 8), 128 if full else 16)


def convnext(full):
    stages = [(96, 192, 3), (192, 384, 3), (384, 768, 9), (768, None, 3)]
    stages = stages if full else [(16, 32, 1), (32, None, 1)]
    stages = [models.convnext.CNBlockConfig(*stage) for stage in stages]
    return classification(
        models.ConvNeXt(stages, layer_scale=1, num_classes=10), 224 if full else 32
    )


def swin(full):
    sizes = (96, [2, 2, 6, 2], [3, 6, 12, 24], [7, 7]) if full else (16, [2, 1], [2, 2], [3, 3])
    model = models.SwinTransformer([4, 4], *sizes, stochastic_depth_prob=0, num_classes=10)
    return classification(model, 224 if full else 32)


def densenet(full):
    model = models.DenseNet(*(() if full else (8, (2, 2), 16)), num_classes=10)
    return classification(model, 224 if full else 32)


def shufflenet(full):
    model = models.ShuffleNetV2([4, 8, 4] if full else [2, 1, 1], [24, 48, 96, 192, 1024], 10)
    return classification(model, 224 if full else 64)
