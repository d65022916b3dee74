"""The pretrained models that the slow tests use. Run as a module, this downloads their weights."""

from pathlib import Path

RESNET, VIT = "resnet18.a1_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"


def weights_file(name):
    import huggingface_hub

    source = f"timm/{name}", "model.safetensors"
    return Path(huggingface_hub.try_to_load_from_cache(*source) or huggingface_hub.hf_hub_download(*source))


if __name__ == "__main__":
    for name in (RESNET, VIT):
        print(weights_file(name))
