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

# The plain method that did best on each hospital cohort.
RIVALS = {
    "appendicitis": ("trees on a panel", 0.735),
    "icu": ("trees on a panel", 0.627),
    "ddxplus": ("naive Bayes", 0.936),
    "gmd": ("naive Bayes", 0.789),
    "mz10": ("naive Bayes", 0.542),
}

DIME_YARDSTICKS = 96
