"""The best other system on each set, under the same protocol: see docs/benchmarks.md."""

PEERS = {
    "heart531": ("GDFS", 0.756),
    "heart": ("AACO", 0.763),
    "breast": ("DIME", 0.928),
    "pima": ("GDFS", 0.715),
    "thyroid": ("CoAI", 0.946),
    "ionosphere": ("DIME", 0.889),
    "spam": ("DIME", 0.832),
    "segmentation": ("DIME", 0.901),
    "digits": ("DIME", 0.896),
}

DIME_YARDSTICKS = 96
